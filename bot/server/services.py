"""What every task works with."""

from dataclasses import dataclass

from bot.ci.systems import Systems
from bot.github.app import App
from bot.server.configs import Configs
from bot.server.diagnoser import Diagnoser
from bot.server.rests import Rests
from bot.settings.app import Settings
from bot.store.database import Database
from bot.store.queue import Queue


@dataclass(frozen=True)
class Services:
    settings: Settings
    database: Database
    queue: Queue
    app: App
    systems: Systems
    configs: Configs
    diagnoser: Diagnoser
    rests: Rests
