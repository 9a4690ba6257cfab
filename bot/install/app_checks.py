"""Whether the App's permissions, events and installations on GitHub are what the bot needs."""

from collections.abc import Iterator

from bot.github.app import App
from bot.github.events import OPTIONAL_SUBSCRIPTIONS
from bot.github.registration import Installation, Registration, installations
from bot.install.findings import CheckResult, note, ok, problem
from bot.settings.app import Settings
from bot.text import joined

MOST_ACCOUNTS = 10  # that one line names
# A ruleset offers only the Apps that may write statuses, although the bot never writes one.
FOR_RULESETS = "Commit statuses: write, so a ruleset can't name the App as the merge check's source"
# What is lost without each optional event.
LOSSES = {
    "workflow_job": "the machines of passing jobs are not known, and a sick one is harder to tell",
    "push": "open pull requests are not judged again at once when the config changes",
    "issues": "opening, editing or closing a known issue does not update open pull requests at once",
}


def check_permissions(app: Registration) -> Iterator[CheckResult]:
    missing = app.grants.missing_permissions()
    for need in missing:
        yield problem(f"It needs {need.title}: {need.level}, to {need.purpose}.", f"Grant it at {app.permissions_page}")
    if not missing:
        yield ok("It has all that it needs.")
    grant = f"at {app.permissions_page} and accept the change on each installation."
    if not app.grants.may_write("checks"):
        yield note(
            "It can't keep a merge check, which is optional and needs Checks: write.",
            f"To use `merge_check`, grant that, and Commit statuses: write for rulesets, {grant}",
        )
    elif not app.grants.may_write("statuses"):
        yield note(f"It lacks {FOR_RULESETS}.", f"To require the check in a ruleset, grant that {grant}")
    if spare := app.grants.spare_permissions():
        listed = ", ".join(f"{name}: {level}" for name, level in spare.items())
        yield note(f"It has more than it needs: {listed}.", f"Reduce them at {app.permissions_page}")


def check_events(app: Registration) -> Iterator[CheckResult]:
    missing, remedy = app.grants.missing_events(), f'Tick it under "Subscribe to events" at {app.permissions_page}'
    if required := missing - OPTIONAL_SUBSCRIPTIONS:
        yield problem(f"It does not hear {', '.join(sorted(required))}.", remedy)
    else:
        yield ok("It hears all that it needs.")
    for event in sorted(missing & OPTIONAL_SUBSCRIPTIONS):
        yield note(f"It does not hear {event}, which is optional. Without it, {LOSSES[event]}.", remedy)


async def check_installations(github: App, app: Registration, settings: Settings) -> list[CheckResult]:
    found = await installations(github.client)
    served = [installation for installation in found if settings.allows(installation.account)]
    findings = [finding for installation in served for finding in _check_installation(app, installation)]
    if not served:
        where = " that ALLOWED_ACCOUNTS names" if settings.allowed_accounts else ""
        findings.append(problem(f"It is installed on no account{where}.", f"Install it at {app.install_page}"))
    if sound := [one.account for one in served if not (one.is_suspended or _unaccepted(app, one))]:
        findings.append(ok(f"Installed on {joined(sound, MOST_ACCOUNTS)}."))
    if ignored := [installation.account for installation in found if installation not in served]:
        findings.append(note(f"Ignored, since ALLOWED_ACCOUNTS leaves them out: {joined(ignored, MOST_ACCOUNTS)}."))
    return findings


def _check_installation(app: Registration, installation: Installation) -> Iterator[CheckResult]:
    account, asked, accepted = installation.account, app.grants, installation.grants
    remedy = f"An owner of {account} accepts the request at {installation.page}"
    if installation.is_suspended:
        yield problem(f"It is suspended on {account}.", f"Unsuspend it at {installation.page}")
    elif pending := _unaccepted(app, installation):
        yield problem(f"{account} has not accepted {', '.join(pending)}.", remedy)
    if asked.may_write("checks") and not accepted.may_write("checks"):
        yield note(f"{account} has not accepted Checks: write, so it gets no merge check.", remedy)
    elif asked.may_write("checks") and asked.may_write("statuses") and not accepted.may_write("statuses"):
        yield note(f"{account} has not accepted {FOR_RULESETS}.", remedy)


def _unaccepted(app: Registration, installation: Installation) -> list[str]:
    """What the App itself lacks has been reported, and can't be accepted yet."""
    needs = [need for need in installation.grants.missing_permissions() if need not in app.grants.missing_permissions()]
    events = installation.grants.missing_events() - app.grants.missing_events() - OPTIONAL_SUBSCRIPTIONS
    return [*(f"{need.title}: {need.level}" for need in needs), *sorted(events)]
