"""`ci-triage pr`."""

import asyncio
import logging
import re

import aiohttp
import click
from yarl import URL

from bot.ci.systems import Systems
from bot.environment import SettingsError
from bot.github.client import Client, FixedToken
from bot.github.errors import GitHubError, Rejected
from bot.github.repository import RepositoryAPI
from bot.logs import configure_logs
from bot.model import Report
from bot.preview import preview
from bot.render.comment import render_comment
from bot.scanner import Scanner
from bot.settings import Settings

PULL_URL = re.compile(r"(?:https?://)?(?:www\.)?([^/@\s]+)/([\w.-]+/[\w.-]+)/pull/(\d{1,9})(?:[/?#].*)?")


@click.command("pr")
@click.argument("url")
def command(url: str) -> None:
    """Print the comment that the pull request at URL would get. Writes nothing.

    Reads with GITHUB_TOKEN, without which GitHub gives no Actions logs.
    """
    if not (match := PULL_URL.fullmatch(url.strip())):
        raise click.BadParameter("expected https://github.com/OWNER/REPO/pull/NUMBER", param_hint="URL")
    host, name, number = match.groups()
    configure_logs(logging.ERROR)
    try:
        settings = Settings.load()
        _check_host(host, URL(settings.github_api_url))
        if not settings.github_token:
            click.echo("GITHUB_TOKEN is not set, so Actions logs and private repositories can't be read.", err=True)
        report = asyncio.run(_preview(settings, name, int(number)))
    except (SettingsError, GitHubError) as error:
        is_missing = isinstance(error, Rejected) and error.is_missing
        reason = f"{name}#{number} does not exist, or GITHUB_TOKEN can't see it" if is_missing else str(error)
        raise click.ClickException(reason) from None
    if not report.has_failure:
        click.echo("Nothing has failed, so the bot would not start a comment. An existing one would say:", err=True)
    click.echo(render_comment(report))


def _check_host(host: str, api: URL) -> None:
    """The same owner and name on another GitHub is another repository."""
    is_local = api.host in ("localhost", "127.0.0.1", "::1")
    if not is_local and host.lower().partition(":")[0] != (api.host or "").removeprefix("api."):
        raise SettingsError(f"GITHUB_API_URL is {api}, which does not serve {host}. Set it to https://{host}/api/v3")


async def _preview(settings: Settings, name: str, number: int) -> Report:
    token = FixedToken(settings.github_token.get_secret_value().strip() if settings.github_token else None)
    with Scanner(settings.scan_workers, settings.max_log_megabytes) as scanner:
        async with aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar()) as session:
            client = Client(session, settings.github_api_url, token)
            client.limits.reserve = 0  # there is no comment to keep calls for
            return await preview(await RepositoryAPI.named(client, name), number, Systems(session, settings), scanner)
