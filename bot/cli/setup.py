"""`ci-triage setup`."""

import os
import re
import secrets

import click

LOOPBACK = ("localhost", "127.0.0.1", "::1", "0.0.0.0")
MAX_NAME = 34  # GitHub's limit


def _webhook_url(text: str) -> str:
    from yarl import URL

    text = text.strip()
    url = URL(text if "://" in text else f"https://{text}")
    if url.scheme not in ("http", "https") or not url.host or " " in text:
        raise ValueError("expected an address such as https://triage.example.com")
    return str(url.with_path("/webhook", keep_query=True) if url.path == "/" else url)


def _organisation(text: str) -> str:
    if not (match := re.fullmatch(r"@?([\w-]+)", text.strip(), re.ASCII)):
        raise ValueError("expected the organisation's name as it stands in its URL")
    return match[1]


@click.command("setup")
@click.option(
    "--url",
    type=_webhook_url,
    metavar="URL",
    prompt="Address at which GitHub will reach the server",
    help="Where GitHub will reach the server. /webhook is added unless it has a path.",
)
@click.option("--org", type=_organisation, metavar="NAME", help="The organisation to own the App, instead of you.")
@click.option("--github", metavar="HOST", help="An Enterprise Server or SUBDOMAIN.ghe.com, instead of github.com.")
@click.option("--name", help="The App's name. You can change it on GitHub's page.")
@click.option("--public", is_flag=True, help="Let accounts other than its owner install the App.")
@click.option("--merge-check", is_flag=True, help="Also ask to write checks and statuses, for the merge check.")
@click.option("--replace", is_flag=True, help="Go on although .env names an App. Its lines are kept as comments.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, metavar="PORT", help="The local page's port.")
@click.option("--no-browser", is_flag=True, help="Only print the page's address.")
def command(
    *,
    url: str,
    org: str | None,
    github: str | None,
    name: str | None,
    public: bool,
    merge_check: bool,
    replace: bool,
    port: int,
    no_browser: bool,
) -> None:
    """Register the GitHub App, and write its credentials to .env."""
    import asyncio

    from yarl import URL

    from bot.github.registration import MERGE_CHECK_PERMISSIONS, PERMISSIONS, Site
    from bot.install import dialogue, env_file
    from bot.install.manifest_flow import AppRequest
    from bot.settings.environment import read_env_file, values_of

    saved = values_of(read_env_file())
    env_file.check_writable()
    try:
        site = Site.at(github or os.environ.get("GITHUB_API_URL") or saved.get("github_api_url", "github.com"))
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--github" if github else "GITHUB_API_URL") from None
    if "github_app_id" in saved and not replace:
        raise click.ClickException(".env names an App already. `ci-triage doctor` checks it; --replace makes another.")
    if URL(url).host in LOOPBACK and site.web.host not in LOOPBACK:
        raise click.BadParameter("GitHub can't reach that. Give a public address, or a tunnel's.", param_hint="--url")
    permissions = MERGE_CHECK_PERMISSIONS if merge_check else PERMISSIONS
    request = AppRequest(
        site, org, name or f"ci-triage-{org or secrets.token_hex(3)}"[:MAX_NAME], URL(url), public, permissions
    )
    try:
        adopted = asyncio.run(dialogue.register(request, port, open_browser=not no_browser))
    except OSError as error:
        raise click.BadParameter(str(error.strerror), param_hint="--port") from None
    dialogue.conclude(request, adopted)
    if not adopted.is_saved:
        raise SystemExit(1)
