"""Where a GitHub keeps its API and its pages: github.com, a ghe.com subdomain, or an Enterprise Server."""

from dataclasses import dataclass
from typing import Self

from yarl import URL

SERVER_API_PATH = "/api/v3"


@dataclass(frozen=True, slots=True)
class Site:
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

    def new_app_page(self, organisation: str | None) -> URL:
        return self._settings(organisation) / "apps" / "new"

    def app_page(self, organisation: str | None, slug: str) -> URL:
        return self._settings(organisation) / "apps" / slug

    def _settings(self, organisation: str | None) -> URL:
        return (self.web / "organizations" / organisation if organisation else self.web) / "settings"
