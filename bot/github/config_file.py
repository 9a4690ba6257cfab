"""Finds a repository's config file."""

from bot.config import CONFIG_PATH, ConfigError
from bot.github.errors import Rejected
from bot.github.repository import RepositoryAPI


async def read_config_file(api: RepositoryAPI) -> bytes:
    """The repository's own, else its owner's; empty if neither has one. Never a pull request's."""
    try:
        for repository in dict.fromkeys((api.repository.name, f"{api.repository.owner}/.github")):
            if (content := await api.file(CONFIG_PATH, repository)) is not None:
                return content
    except Rejected as error:
        raise ConfigError(f"it could not be read: {error.message}") from None
    return b""
