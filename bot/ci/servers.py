"""The configured CI servers, and which repositories may use them."""

from dataclasses import dataclass

from yarl import URL

from bot.ci.http import Http, origin
from bot.github.app import App
from bot.model import Repository
from bot.settings.ci import ServerSettings


@dataclass(frozen=True, eq=False)
class Server:
    settings: ServerSettings
    root: URL  # of the links that count as its own
    http: Http

    def path_of(self, link: URL) -> str | None:
        """What follows the root in a link to this server, still percent-encoded."""
        prefix = self.root.raw_path.rstrip("/") + "/"
        is_own = origin(link) == origin(self.root) and link.raw_path.lower().startswith(prefix.lower())
        return link.raw_path[len(prefix) :] if is_own else None

    def may_quote(self, repository: Repository) -> bool:
        return repository.private or self.settings.public_logs or not self.settings.token

    async def allows(self, repository: Repository, app: App | None) -> bool:
        """Anyone can install a public App, and must not get the use of its operator's servers with that."""
        if self.settings.repositories:
            return self.settings.lists(repository.name)
        # Without an installation, operators are looking at a pull request themselves.
        if not repository.installation:
            return True
        return app is not None and repository.owner.lower() == await app.owner()


def parse_link(text: str | None) -> URL | None:
    """A report's URL is a stranger's text."""
    try:
        link = URL(text or "", encoded=True)
        return (
            link if all(origin(link)) and link.scheme in ("http", "https") and "@" not in link.raw_authority else None
        )
    except ValueError:
        return None
