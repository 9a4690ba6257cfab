"""The comment that a pull request would get, from its CI alone: no store, no history and no writes."""

import asyncio
from dataclasses import replace

from bot.ci.examine import examine
from bot.ci.protocol import Commit
from bot.ci.systems import Systems
from bot.config import Config, ConfigError, parse_config
from bot.github.config_file import read_config_file
from bot.github.repository import RepositoryAPI
from bot.model import Job, Report, Result, State
from bot.scanner import Scanner
from bot.triage.consequences import mark_consequences
from bot.triage.report import build_report

CONCURRENT_READS = 8


async def preview(api: RepositoryAPI, number: int, systems: Systems, scanner: Scanner) -> Report:
    pull = await api.pull(number)
    try:
        config, notes = parse_config(await read_config_file(api)), []
    except ConfigError as error:
        config, notes = Config(), [error.note("the defaults apply")]
    commit = Commit(api, pull.sha, config, pull)
    turns = asyncio.Semaphore(CONCURRENT_READS)

    async def result(job: Job) -> Result:
        if job.state is not State.FAILED:
            return Result(job)
        async with turns:
            return Result(job, (await examine(systems.of(job), commit, job, scanner)).diagnosis)

    results = await asyncio.gather(*map(result, await systems.jobs(commit)))
    return replace(build_report(api.repository, pull, mark_consequences(results)), notes=tuple(notes))
