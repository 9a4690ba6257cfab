"""Repositories: their names, forks, installations and tokens."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .commits import Commit, Run
from .issues import Pull, Tracker
from .service import Service


class World(Service):
    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.repositories: dict[int, Repository] = {}
        self.names: dict[str, Repository] = {}  # in lower case, former names included
        self.gists: dict[str, dict[str, str]] = {}
        self.manifests: list[dict[str, Any]] = []
        self.manifest_codes: dict[str, dict[str, Any]] = {}
        self.on_rerun: Callable[[Run, list[str]], object] | None = None

    def repository(self, full_name: str, *, private: bool = False, installation: int | None = 1) -> Repository:
        """The repository of that name, created if it is new. `installation=None` leaves the App off it."""
        if full_name.lower() not in self.names:
            repo = Repository(self, full_name, private, installation)
            self.repositories[repo.id] = self.names[full_name.lower()] = repo
            if installation is not None:
                self.installations.setdefault(installation, repo.owner)
        return self.names[full_name.lower()]

    def uninstall(self, installation: int) -> None:
        self.announce("installation", "deleted", installation, "maintainer")
        del self.installations[installation]

    def installed_on(self, installation: int | None) -> list[Repository]:
        return [repo for repo in self.repositories.values() if repo.installation == installation]

    def gist(self, files: dict[str, str]) -> str:
        gist_id = f"{self.next_id('gist'):032x}"
        self.gists[gist_id] = files
        return f"{self.site.web}/gist/contributor/{gist_id}"


class Repository(Tracker):
    world: World

    def rename(self, name: str) -> None:
        """Takes "name" or "owner/name". The former name redirects."""
        owner, _, self.name = name.rpartition("/")
        self.owner = owner or self.owner
        self.world.names[self.full_name.lower()] = self

    def workflow_token(self, **permissions: str) -> str:
        """A workflow's GITHUB_TOKEN. The arguments change the permissions that it has by default."""
        granted = self.world.permissions | {"checks": "read"} | permissions
        return self.world.tokens.issue_to_workflow(self.id, granted)

    def open_pull(
        self,
        author: str = "contributor",
        *,
        fork: bool = False,
        base: str = "main",
        files: Sequence[str] | Mapping[str, str] = ("src/widgets.py",),
        branch: str | None = None,
        title: str = "Improve the widgets",
        draft: bool = False,
        head: Commit | None = None,
    ) -> Pull:
        """`files` may give each path's patch. The head is a new commit, unless the branch has an open pull request."""
        source = self
        if fork:
            source = self.world.repository(f"{author}/{self.name}", private=self.private, installation=None)
            source.parent = self
        pull = Pull(self, author, title, source, branch, self.branches.get(base) or self.push(base))
        pull.files, pull.patches, pull.draft = list(files), dict(files) if isinstance(files, Mapping) else {}, draft
        head = head or next((sibling.head for sibling in pull.siblings()), None)
        pull.move_to(head or Commit(self, pull.branch, pull.base, title, pull))
        self.pulls[pull.number] = pull
        self.pulls_by_head.setdefault(f"{source.owner}:{pull.branch}", []).append(pull)
        pull.announce("opened", author)
        return pull
