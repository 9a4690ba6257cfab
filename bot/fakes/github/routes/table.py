"""How a route is declared, and what it is given."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from aiohttp import web

from ..credentials import ACTIONS_SLUG, APP_SLUG, Grant
from ..issues import Issue
from ..payloads.accounts import Json
from ..refusals import Refusal, found
from ..repositories import Repository, World

T = TypeVar("T")


@dataclass
class Request:
    world: World
    http: web.Request
    data: bytes
    grant: Grant | None = None
    personal: bool = False  # made with the user's read-only token
    status: int = 200  # of the reply, as are the headers
    headers: dict[str, str] = field(default_factory=dict)

    def __getitem__(self, name: str) -> str:
        return self.http.match_info[name]

    def query(self, name: str, default: str = "") -> str:
        return self.http.query.get(name, default)

    def number(self, name: str, default: int) -> int:
        return int(text) if (text := self.query(name)).isdecimal() and int(text) else default

    @property
    def installation(self) -> int | None:
        return self.grant.installation if self.grant else None

    @property
    def in_workflow(self) -> bool:
        """Made with a GITHUB_TOKEN."""
        return bool(self.grant and self.grant.repository)

    @property
    def app(self) -> str:
        return ACTIONS_SLUG if self.in_workflow else APP_SLUG

    @property
    def login(self) -> str:
        return f"{self.app}[bot]"

    @property
    def version(self) -> str:
        return self.http.headers.get("X-GitHub-Api-Version", "2022-11-28")

    @cached_property
    def body(self) -> Json:
        try:
            return dict(json.loads(self.data or b"{}"))
        except (ValueError, TypeError):
            raise Refusal(400, "Problems parsing JSON") from None

    def given(self, name: str, kind: type[T]) -> T:
        if not isinstance(value := self.body.get(name), kind):
            raise Refusal(422, f'Invalid request.\n\n"{name}" wasn\'t supplied.')
        return value

    @property
    def repo(self) -> Repository:
        if "repository_id" in self.http.match_info:
            return found(self.world.repositories.get(int(self["repository_id"])))
        return found(self.world.names.get(f"{self['owner']}/{self['repo']}".lower()))

    @property
    def issue(self) -> Issue:
        """The issue or pull request that the path names, or whose comment it names."""
        repo = self.repo
        if "comment" in self.http.match_info:
            return found(repo.comments.get(int(self["comment"]))).issue
        return found(repo.issues.get(int(self["id"])) or repo.pulls.get(int(self["id"])))

    def installed_on(self, repo: Repository) -> bool:
        if self.grant and self.grant.repository:
            return self.grant.repository == repo.id
        return self.installation is not None and self.installation == repo.installation

    def sees(self, repo: Repository) -> bool:
        return not repo.private or self.personal or self.installed_on(repo)

    @property
    def per_page(self) -> int:
        return min(self.number("per_page", 30), 100)

    def link(self, **relations: dict[str, int]) -> None:
        """Sets the Link header. Each relation gives the query parameters that it changes."""
        url = self.http.url
        self.headers["Link"] = ", ".join(f'<{url.update_query(to)}>; rel="{name}"' for name, to in relations.items())

    def page(self, items: Sequence[T], render: Callable[[T], Json]) -> list[Json]:
        size, page = self.per_page, self.number("page", 1)
        last = -(-len(items) // size)
        later = {"next": page + 1, "last": last} if page < last else {}
        earlier = {"prev": page - 1, "first": 1} if page > 1 else {}
        if later or earlier:
            self.link(**{name: {"page": number} for name, number in (later | earlier).items()})
        return [render(item) for item in items[(page - 1) * size : page * size]]

    def counted_page(self, key: str, items: Sequence[T], render: Callable[[T], Json]) -> Json:
        return {"total_count": len(items), key: self.page(items, render)}


Handler = Callable[[Request], Any]  # returns JSON, raw bytes, or None for no body


class Route(NamedTuple):
    method: str
    path: str
    access: str  # "jwt", "anyone", or the permission that a repository route needs
    status: int
    handler: Handler


ROUTES: list[Route] = []


def route(request_line: str, access: str, status: int = 200) -> Callable[[Handler], Handler]:
    """Declares a route. A path that starts with R/ is served under a repository's name and under its id."""
    method, path = request_line.replace("{id}", r"{id:\d+}").split()
    roots = ("/repos/{owner}/{repo}", r"/repositories/{repository_id:\d+}") if path.startswith("R") else ("",)

    def add(handler: Handler) -> Handler:
        ROUTES.extend(Route(method, root + path.removeprefix("R"), access, status, handler) for root in roots)
        return handler

    return add


def parse_time(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise Refusal(422, f"{text} is not in ISO 8601 format: YYYY-MM-DDTHH:MM:SSZ") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC)
