"""Whether the App's permissions, events and installations on GitHub are what the bot needs."""

from collections.abc import Iterator

from bot.github.events import OPTIONAL_SUBSCRIPTIONS
from bot.github.registration import Grants, Installation, Registration
from bot.install.findings import CheckResult, note, ok, problem
from bot.settings.app import Settings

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
    if not app.grants.may_write_checks:
        yield note(
            "It can't keep a merge check, which is optional and needs Checks: write.",
            f"To use `merge_check`, grant that, and Commit statuses: write for rulesets, {grant}",
        )
    elif not app.grants.may_be_check_source:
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


def check_installations(
    app: Registration, installations: list[Installation], settings: Settings
) -> Iterator[CheckResult]:
    served = [each for each in installations if settings.allows(each.account)]
    if not served:
        where = " that ALLOWED_ACCOUNTS names" if settings.allowed_accounts else ""
        yield problem(f"It is installed on no account{where}.", f"Install it at {app.install_page}")
    sound = []
    for installation in served:
        if fault := _fault(app, installation):
            yield fault
        else:
            sound.append(installation)
        if lack := _lack_for_merge_check(app.grants, installation.grants):
            remedy = f"An owner of {installation.account} accepts the request at {installation.page}"
            yield note(f"{installation.account} has not accepted {lack}.", remedy)
    if sound:
        yield ok(f"Installed on {_accounts(sound)}.")
    if ignored := [each for each in installations if not settings.allows(each.account)]:
        yield note(f"Ignored, since ALLOWED_ACCOUNTS leaves them out: {_accounts(ignored)}.")


def _fault(app: Registration, installation: Installation) -> CheckResult | None:
    account, grants = installation.account, installation.grants
    if installation.is_suspended:
        return problem(f"It is suspended on {account}.", f"Unsuspend it at {installation.page}")
    # What the App itself lacks has been reported, and can't be accepted yet.
    asked = [need for need in grants.missing_permissions() if need not in app.grants.missing_permissions()]
    events = grants.missing_events() - app.grants.missing_events() - OPTIONAL_SUBSCRIPTIONS
    if pending := [*(f"{need.title}: {need.level}" for need in asked), *sorted(events)]:
        remedy = f"An owner of {account} accepts the request at {installation.page}"
        return problem(f"{account} has not accepted {', '.join(pending)}.", remedy)
    return None


def _lack_for_merge_check(asked: Grants, accepted: Grants) -> str | None:
    if not asked.may_write_checks:
        return None
    if not accepted.may_write_checks:
        return "Checks: write, so it gets no merge check"
    if asked.may_be_check_source and not accepted.may_be_check_source:
        return FOR_RULESETS
    return None


def _accounts(installations: list[Installation], most: int = 10) -> str:
    names = ", ".join(each.account for each in installations[:most])
    return f"{names} and {len(installations) - most} more" if len(installations) > most else names
