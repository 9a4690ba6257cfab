"""Each repository's config. It is stored, so that all replicas agree on it and the last valid one can stand in."""

import asyncio
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from bot.config import Config, ConfigError, parse_config, revive
from bot.github.repository import RepositoryAPI
from bot.model import Sentence
from bot.services import Services
from bot.store import Connection, Followup, Mark, Priority, Task, pulls, repositories


@dataclass(frozen=True, slots=True)
class LoadedConfig:
    config: Config
    notes: tuple[Sentence, ...] = ()


async def load_config(services: Services, api: RepositoryAPI) -> LoadedConfig:
    stored = await services.database.run(repositories.config, api.repository.id)
    if not stored.read or datetime.now(UTC) - stored.read >= timedelta(seconds=services.settings.config_seconds):
        read = services.reads.to_the_end.result(("config", api.repository.id), lambda: _read(services, api))
        fresh = await (api.optional(read, None) if stored.read else read)
        stored = fresh or stored
    last_valid = revive(stored.text)
    fallback = "the last valid one applies" if last_valid else "the defaults apply"
    return LoadedConfig(last_valid or Config(), (ConfigError(stored.error).note(fallback),) if stored.error else ())


async def reload_config(services: Services, api: RepositoryAPI) -> Followup:
    await _read(services, api)
    return Followup()


def stored_config(connection: Connection, repository_id: int) -> Config:
    """Return the config as it was last read, so that a green pull request costs no call."""
    return revive(repositories.config(connection, repository_id).text) or Config()


def keeps_merge_check(connection: Connection, repository_id: int) -> bool:
    return bool(stored_config(connection, repository_id).checked_jobs)


async def _read(services: Services, api: RepositoryAPI) -> repositories.StoredConfig:
    repository_id, config, error = api.repository.id, None, None
    try:
        config = await asyncio.to_thread(parse_config, await api.config_file())
    except ConfigError as mistake:
        error = str(mistake)

    def save(connection: Connection) -> repositories.StoredConfig:
        before = repositories.config(connection, repository_id)
        text = config.model_dump_json(exclude_defaults=True) if config else before.text
        stored = repositories.StoredConfig(text, error, datetime.now(UTC))
        repositories.save_config(connection, repository_id, stored)
        if (text or "{}", error) != (before.text or "{}", before.error):
            affected = pulls.open_numbers(connection, repository_id, with_green=bool(config and config.checked_jobs))
            marks = (Mark(Task.pull(repository_id, number), priority=Priority.BACKGROUND) for number in affected)
            services.schedule(connection, marks)
        return stored

    return await services.database.run(save)
