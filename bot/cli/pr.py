"""`ci-triage pr`."""

import re
import sys
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from bot.features.comment.report import Report
    from bot.github.checkout import Checkout
    from bot.settings.app import Settings

PULL_URL = re.compile(r"(?:https?://)?(?:www\.)?(\w[\w.:-]*)/([\w.-]+/[\w.-]+)/pull/([1-9]\d{0,8})(?:[/?#].*)?")
NO_TOKEN = "Without GITHUB_TOKEN or `gh auth login`, Actions logs and private repositories can't be read."


@click.command("pr")
@click.argument("url", required=False)
def command(url: str | None) -> None:
    """Say why a pull request's CI failed, as the bot's comment would. Writes nothing.

    Without a URL, it takes the current branch's pull request. It reads with GITHUB_TOKEN, or else with the token that
    `gh` has for the host. The output is Markdown when it is piped.
    """
    match = PULL_URL.fullmatch((url or "").strip())
    if url is not None and not match:
        raise click.BadParameter("expected https://github.com/OWNER/REPO/pull/NUMBER", param_hint="URL")
    import asyncio
    import logging

    from bot.features.comment.wording import render_comment
    from bot.github.checkout import Checkout, NoPull
    from bot.github.errors import GitHubError, Rejected
    from bot.logs import configure_logs
    from bot.text import printable

    configure_logs(logging.ERROR)
    try:
        place = Checkout(match[1].lower(), (match[2],), (), int(match[3])) if match else Checkout.here()
        report = asyncio.run(_read(settings_for(place.host), place))
    except NoPull as error:
        raise click.ClickException(f"{error}. Give the pull request's URL.") from None
    except GitHubError as error:
        if isinstance(error, Rejected) and error.is_missing and place.number:
            reason = f"{place.repositories[0]}#{place.number} does not exist, or the token can't see it"
            raise click.ClickException(reason) from None
        raise click.ClickException(str(error)) from None
    if not url:  # a branch that follows another's can lead to that one's pull request
        click.echo(printable(f"{report.pull.title} ({report.pull.url})"), err=True)
    if sys.stdout.isatty():
        from rich.console import Console

        from bot.features.comment.terminal import for_terminal

        Console().print(for_terminal(render_comment(report)))
        return
    if not report.has_failure:
        click.echo("Nothing has failed, so the bot would not start a comment. An existing one would say:", err=True)
    click.echo(render_comment(report))


def settings_for(host: str) -> "Settings":
    """GITHUB_TOKEN goes only to GITHUB_API_URL, and a token of `gh` only to its own host."""
    from pydantic import SecretStr

    from bot.github.checkout import gh_token
    from bot.github.registration import Site
    from bot.settings.app import Settings
    from bot.settings.environment import SettingsError

    settings = Settings.load_in_any_folder()
    try:
        wanted, served = Site.at(host), Site.at(settings.github_api_url)
    except ValueError:
        raise SettingsError(f"{host} is not the name of a host") from None
    if wanted.web.host == served.web.host or served.web.host in ("localhost", "127.0.0.1", "::1"):
        if settings.github_token:
            return settings
        api, token = settings.github_api_url, gh_token(served.web.authority.removesuffix(":443"))
    elif token := gh_token(host):
        api = str(wanted.api)
    else:  # the same owner and name on another GitHub is another repository
        raise SettingsError(
            f"GITHUB_API_URL is {settings.github_api_url}, which does not serve {host}. "
            f"Set it to {wanted.api}, or run `gh auth login --hostname {host}`."
        )
    if not token:
        click.echo(NO_TOKEN, err=True)
    return settings.model_copy(update={"github_api_url": api, "github_token": SecretStr(token) if token else None})


async def _read(settings: "Settings", place: "Checkout") -> "Report":
    from bot.reconcile.once import preview, with_token

    async with with_token(settings) as (services, client):
        return await preview(services, *await place.find_pull(client))
