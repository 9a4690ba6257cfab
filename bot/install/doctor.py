"""Runs every check that can be run, in the order in which problems are best mended."""

import asyncio
import stat
from collections.abc import Awaitable, Callable, Iterator

import aiohttp

from bot.github.app import App
from bot.github.client import new_session
from bot.github.errors import GitHubError, Rejected
from bot.github.registration import Site, registration
from bot.install import app_checks, webhook_checks
from bot.install.ci_checks import check_servers
from bot.install.database_checks import check_database
from bot.install.findings import CheckResult, note, ok, problem, skipped
from bot.llm.completions import NoAnswer
from bot.llm.opinion import SecondOpinion
from bot.settings.app import Settings
from bot.settings.ci import CiSettings
from bot.settings.environment import ENV_FILE, SettingsError
from bot.settings.llm import LlmSettings

Tell = Callable[[str, list[CheckResult]], None]  # is given a subject, and what was found

# The settings of each group depend on each other.
CI_FIELDS, LLM_FIELDS = frozenset(CiSettings.model_fields), frozenset(LlmSettings.model_fields)
SOUND_PASSWORD_LENGTH = 12
CORRECT = f"Correct it in the environment or in {ENV_FILE}."
SET_UP = "Take it from the App's settings page on GitHub, or register an App with `ci-triage setup`."


async def examine(tell: Tell) -> None:
    try:
        settings, invalid = _load(tell)
    except SettingsError as error:
        tell("Settings", [problem(str(error), CORRECT)])
        tell("The rest", [skipped("readable settings")])
        return
    # A default must not stand in for a bad value: credentials would go to a host that they are not meant for.
    async with new_session() as session:
        await _github(tell, session, settings, "github_api_url" not in invalid)
        tell("Database", [skipped("a valid DATABASE_URL") if "database_url" in invalid else await _database(settings)])
        if invalid & CI_FIELDS:
            tell("CI servers", [skipped("valid settings")])
        else:
            tell("CI servers", await _attempt(check_servers(session, settings)))
        tell("Second opinion", [skipped("valid settings") if invalid & LLM_FIELDS else await _model(session, settings)])


def _load(tell: Tell) -> tuple[Settings, frozenset[str]]:
    """Return the settings without those that are invalid, and the latter's names."""
    given, misspellings = Settings.given()
    findings = [
        problem(line, "Rename it or remove it. Until then, the server does not start.") for line in misspellings
    ]
    invalid: frozenset[str] = frozenset()
    try:
        settings = Settings.only(**given)
    except SettingsError as error:
        findings += [problem(line, CORRECT) for line in str(error).splitlines()]
        invalid = error.fields.union(*(group for group in (CI_FIELDS, LLM_FIELDS) if group & error.fields))
        settings = Settings.only(**{name: value for name, value in given.items() if name not in invalid})
    findings += [problem(f"{name.upper()} is not set.", SET_UP) for name in settings.unset() if name not in invalid]
    tell("Settings", [*(findings or [ok("They are valid.")]), *_remarks(settings)])
    return settings, invalid


def _remarks(settings: Settings) -> Iterator[CheckResult]:
    if settings.dry_run:
        yield note("DRY_RUN is on, so the bot writes nothing to pull requests.")
    if ENV_FILE.is_file() and ENV_FILE.stat().st_mode & stat.S_IROTH:
        yield note(f"Every user of this machine can read {ENV_FILE}.", f"chmod 600 {ENV_FILE}")
    if settings.report_password and len(settings.report_password) < SOUND_PASSWORD_LENGTH:
        yield note("REPORT_PASSWORD is short enough to guess.", f"Use {SOUND_PASSWORD_LENGTH} characters or more.")


async def _github(tell: Tell, session: aiohttp.ClientSession, settings: Settings, has_url: bool) -> None:
    try:
        key = settings.private_key()
        tell("Key", [ok("A usable RSA key.")])
    except SettingsError as error:
        key = None
        tell("Key", [problem(str(error), "Generate one on the App's settings page, or run `ci-triage setup`.")])
    if not (key and settings.github_app_id and has_url):
        tell("App", [skipped("the App's ID, its key and GitHub's address")])
        return
    github = App(session, settings.github_api_url, settings.github_app_id, key)
    try:
        app = registration(await github.describe(), Site.at(settings.github_api_url))
    except Exception as error:
        tell("App", [problem(f"{settings.github_api_url}: {_reason(error)}", _app_remedy(error, settings))])
        tell("Its set-up", [skipped("GitHub to accept the App")])
        return
    tell("App", [ok(f"{app.slug}, owned by {app.owner}.")])
    tell("Permissions", list(app_checks.check_permissions(app)))
    tell("Events", list(app_checks.check_events(app)))
    tell("Installations", await _attempt(app_checks.check_installations(github, app, settings)))
    tell("Webhook", await _attempt(webhook_checks.check_hook(github, app)))
    tell("Deliveries", await _attempt(webhook_checks.check_deliveries(github, app)))


async def _database(settings: Settings) -> CheckResult:
    if reason := settings.storage_problem():
        return problem(reason, "Attach a PostgreSQL database, and set DATABASE_URL to it.")
    try:
        return await asyncio.to_thread(check_database, settings.database_url.get_secret_value())
    except Exception as error:
        return problem(f"The check failed: {_reason(error)}", "Check DATABASE_URL.")


async def _model(session: aiohttp.ClientSession, settings: Settings) -> CheckResult:
    if not settings.llm_url:
        return ok("Off, since LLM_URL is not set.")
    try:
        is_right = await SecondOpinion(session, settings).passes_trial()
    except NoAnswer as error:
        return problem(
            f"{settings.llm_url}: {error}.", "Check LLM_URL, LLM_MODEL, LLM_API_KEY and LLM_TIMEOUT_SECONDS."
        )
    if is_right:
        return ok(f"{settings.llm_model} judged two sample failures rightly.")
    return note(f"{settings.llm_model} answers, but misjudged a plain sample failure.", "Use a larger model.")


async def _attempt(check: Awaitable[list[CheckResult]]) -> list[CheckResult]:
    try:
        return await check
    except Exception as error:
        return [problem(f"The check failed: {_reason(error)}", "Run this again in a minute.")]


def _reason(error: Exception) -> str:
    """Only our own errors are known to hold no secret."""
    return str(error) if isinstance(error, GitHubError) else f"an unexpected reply ({type(error).__name__})"


def _app_remedy(error: Exception, settings: Settings) -> str:
    if isinstance(error, Rejected) and error.status == 401:
        remedy = "Check that the key and GITHUB_APP_ID are of the same App, and that this machine's clock is right."
    elif isinstance(error, Rejected) and "integration" in error.message.lower():
        remedy = "Set GITHUB_APP_ID to the App ID on the App's settings page."
    else:
        remedy = "Check GITHUB_API_URL, and that this machine can reach it and trusts its certificate (SSL_CERT_FILE)."
    usual = str(Site.at(settings.github_api_url).api)
    return remedy if usual == settings.github_api_url else f"{remedy} That host's API is usually at {usual}"
