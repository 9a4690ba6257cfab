"""The comment that a pull request would get, from its CI alone: no store, no history and no writes."""

import asyncio

from yarl import URL

from bot.ci.examine import examine
from bot.ci.protocol import Commit
from bot.ci.systems import Systems
from bot.config import Config, ConfigError, parse_config
from bot.github.client import Client, FixedToken, new_session
from bot.github.config_file import read_config_file
from bot.github.repository import RepositoryAPI
from bot.model import Job, Result, State
from bot.scanner import Scanner
from bot.settings.app import Settings
from bot.settings.environment import SettingsError
from bot.triage.consequences import mark_consequences
from bot.triage.report import Report, build_report

CONCURRENT_READS = 8
PATIENCE_SECONDS = 60  # with a CI server, since there is no later look


def check_host(host: str, settings: Settings) -> None:
    """The same owner and name on another GitHub is another repository."""
    api = URL(settings.github_api_url)
    is_local = api.host in ("localhost", "127.0.0.1", "::1")
    if not is_local and host.lower().partition(":")[0] != (api.host or "").removeprefix("api."):
        raise SettingsError(f"GITHUB_API_URL is {api}, which does not serve {host}. Set it to https://{host}/api/v3")


async def preview(settings: Settings, repository: str, number: int) -> Report:
    token = FixedToken(settings.github_token.get_secret_value().strip() if settings.github_token else None)
    with Scanner(settings.scan_workers, settings.max_log_megabytes) as scanner:
        async with new_session() as session:
            client = Client(session, settings.github_api_url, token)
            client.limits.reserve = 0  # there is no comment to keep calls for
            api = await RepositoryAPI.named(client, repository)
            return await _report(api, number, Systems(session, settings, PATIENCE_SECONDS), scanner)


async def _report(api: RepositoryAPI, number: int, systems: Systems, scanner: Scanner) -> Report:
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
    return build_report(api.repository, pull, mark_consequences(results), notes=notes)
