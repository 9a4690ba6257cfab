"""The App as GitHub has it on record: what it asks for, how it is created, its webhook and its installations."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from yarl import URL

from bot.github.client import Client
from bot.github.errors import unless_missing
from bot.github.events import SUBSCRIPTIONS
from bot.github.payloads import Json

LEVELS = (None, "read", "write", "admin")
SERVER_API_PATH = "/api/v3"


@dataclass(frozen=True, slots=True)
class Site:
    """Where a GitHub keeps its API and its pages: github.com, a ghe.com subdomain, or an Enterprise Server."""

    web: URL
    api: URL

    @classmethod
    def at(cls, address: str) -> Self:
        """From a host's name, or the URL of any page or of the API."""
        url = URL(address if "://" in address else f"https://{address}")
        if url.scheme not in ("http", "https") or not url.host:
            raise ValueError("expected a host such as github.example.com")
        host = url.host.removeprefix("www.").removeprefix("api.")
        if host == "github.com" or host.endswith(".ghe.com"):
            return cls(URL(f"https://{host}"), URL(f"https://api.{host}"))
        return cls(url.origin(), url.origin().with_path(SERVER_API_PATH))

    def apps_page(self, organisation: str | None) -> URL:
        """Return the page that lists an organisation's Apps, or else the user's own."""
        return (self.web / "organizations" / organisation if organisation else self.web) / "settings" / "apps"


@dataclass(frozen=True, slots=True)
class Permission:
    level: str
    title: str  # as GitHub's pages call it
    purpose: str


PERMISSIONS = {
    "actions": Permission("write", "Actions", "read logs and rerun jobs"),
    "checks": Permission("read", "Checks", "read check runs and their annotations"),
    "statuses": Permission("read", "Commit statuses", "read the results of other CI systems"),
    "contents": Permission("read", "Contents", "read .github/ci-triage.yml and compare commits"),
    "issues": Permission("write", "Issues", "hear /retest and answer it with a reaction"),
    "metadata": Permission("read", "Metadata", "tell who may ask for a retest"),
    "pull_requests": Permission("write", "Pull requests", "keep the comment and the label"),
}
MERGE_CHECK_PERMISSIONS = PERMISSIONS | {
    "checks": Permission("write", "Checks", "read check runs, and keep the merge check"),
    "statuses": Permission(
        "write", "Commit statuses", "read the results of other CI systems, and be the merge check's source in a ruleset"
    ),
}


@dataclass(frozen=True, slots=True)
class Grants:
    permissions: Mapping[str, str]
    events: frozenset[str]

    def missing_permissions(self) -> list[Permission]:
        return [need for name, need in PERMISSIONS.items() if _rank(self.permissions.get(name)) < _rank(need.level)]

    def spare_permissions(self) -> dict[str, str]:
        needed = {name: need.level for name, need in MERGE_CHECK_PERMISSIONS.items()}
        return {name: level for name, level in self.permissions.items() if _rank(level) > _rank(needed.get(name))}

    def may_write(self, permission: str) -> bool:
        return _rank(self.permissions.get(permission)) >= _rank("write")

    def missing_events(self) -> set[str]:
        return SUBSCRIPTIONS.keys() - self.events


@dataclass(frozen=True, slots=True)
class Registration:
    id: int
    slug: str
    owner: str
    grants: Grants
    install_page: str
    settings_page: str
    permissions_page: str
    deliveries_page: str


@dataclass(frozen=True, slots=True)
class NewApp:
    registration: Registration
    private_key: str = field(repr=False)
    webhook_secret: str | None = field(repr=False)


@dataclass(frozen=True, slots=True)
class Installation:
    account: str
    grants: Grants
    is_suspended: bool
    page: str


@dataclass(frozen=True, slots=True)
class Hook:
    url: str | None
    has_secret: bool
    verifies_tls: bool


def manifest(
    name: str, webhook_url: URL, redirect_url: URL, *, public: bool, permissions: Mapping[str, Permission]
) -> Json:
    return {
        "name": name,
        "description": "Tells infrastructure faults from code failures, in one comment per pull request.",
        "url": str(webhook_url.origin()),
        "hook_attributes": {"url": str(webhook_url), "active": True},
        "redirect_url": str(redirect_url),
        "public": public,
        "default_permissions": {key: need.level for key, need in permissions.items()},
        "default_events": sorted(SUBSCRIPTIONS),
    }


async def convert_manifest(anonymous: Client, code: str) -> NewApp:
    """GitHub gives the key out once."""
    app = await anonymous.post("/app-manifests/{code}/conversions", {"code": code}, data=b"")
    return NewApp(registration(app, Site.at(anonymous.base_url)), app["pem"], app.get("webhook_secret"))


def registration(app: Json, site: Site) -> Registration:
    owner, slug = app.get("owner") or {}, app["slug"]
    page = site.apps_page(_account(owner) if owner.get("type") == "Organization" else None) / slug
    return Registration(
        app["id"],
        slug,
        _account(owner),
        _grants(app),
        install_page=f"{app['html_url']}/installations/new",
        settings_page=str(page),
        permissions_page=str(page / "permissions"),
        deliveries_page=str(page / "advanced"),
    )


async def installations(app: Client) -> list[Installation]:
    return [
        Installation(_account(item["account"] or {}), _grants(item), bool(item.get("suspended_at")), item["html_url"])
        async for item in app.getiter("/app/installations?per_page=100")
    ]


async def hook(app: Client) -> Hook:
    config = {}
    with unless_missing():
        config = await app.getitem("/app/hook/config")
    return Hook(config.get("url"), bool(config.get("secret")), str(config.get("insecure_ssl")) != "1")


async def set_webhook_secret(app: Client, secret: str) -> None:
    await app.patch("/app/hook/config", data={"secret": secret})


def _account(account: Json) -> str:
    return str(account.get("login") or account.get("slug") or "?")  # an enterprise has only a slug


def _grants(holder: Json) -> Grants:
    return Grants(holder.get("permissions") or {}, frozenset(holder.get("events") or ()))


def _rank(level: str | None) -> int:
    return LEVELS.index(level) if level in LEVELS else 0
