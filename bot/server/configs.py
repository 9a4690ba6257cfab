"""Each repository's config, kept for a minute, with the last valid one to fall back on."""

import asyncio
from dataclasses import dataclass

from cachetools import TTLCache
from pydantic import ValidationError

from bot.config import Config, ConfigError, parse_config
from bot.github.config_file import read_config_file
from bot.github.repository import RepositoryAPI
from bot.model import Sentence
from bot.store import repositories
from bot.store.database import Database


@dataclass(frozen=True, slots=True)
class Loaded:
    config: Config
    notes: tuple[Sentence, ...] = ()


class Configs:
    def __init__(self, database: Database, seconds: float) -> None:
        self._database = database
        self._cache: TTLCache[int, Loaded] = TTLCache(1000, seconds)

    async def of(self, api: RepositoryAPI) -> Loaded:
        if (loaded := self._cache.get(api.repository.id)) is None:
            loaded = self._cache[api.repository.id] = await self._load(api)
        return loaded

    async def _load(self, api: RepositoryAPI) -> Loaded:
        stored = await self._database.run(repositories.last_valid_config, api.repository.id)
        try:
            config = await asyncio.to_thread(parse_config, await read_config_file(api))
        except ConfigError as error:
            if last_valid := _revive(stored):
                return Loaded(last_valid, (error.note("the last valid one applies"),))
            return Loaded(Config(), (error.note("the defaults apply"),))
        if (text := config.model_dump_json(exclude_defaults=True)) != stored:
            await self._database.run(repositories.save_config, api.repository.id, text, config.retest_label)
        return Loaded(config)


def _revive(stored: str | None) -> Config | None:
    try:
        return Config.model_validate_json(stored) if stored not in (None, "{}") else None
    except ValidationError:  # it turns off a rule that this release no longer has
        return None
