"""Whether GitHub's events reach the server, by GitHub's own account."""

from yarl import URL

from bot.github.app import App, Delivery
from bot.github.events import is_read
from bot.github.registration import Registration, hook
from bot.install.findings import CheckResult, note, ok, problem

RECENT = 100  # one page


async def check_hook(github: App, app: Registration) -> list[CheckResult]:
    webhook, page = await hook(github.client), app.settings_page
    if not webhook.url:
        return [problem("The App has no webhook.", f"Make it active, with https://SERVER/webhook, at {page}")]
    url = URL(webhook.url).with_user(None).with_query(None)
    if url.path.endswith("/webhook"):
        findings = [ok(str(url))]
    elif url.path == "/":
        findings = [problem(f"{url} lacks the path /webhook.", f"Add it at {page}")]
    else:
        findings = [note(f"{url} works only if a proxy forwards it to /webhook.", f"Else change it at {page}")]
    if not webhook.has_secret:
        remedy = f"Enter GITHUB_WEBHOOK_SECRET's value at {page}"
        findings.append(problem("It has no secret, so the server refuses every delivery.", remedy))
    if url.scheme != "https" or not webhook.verifies_tls:
        findings.append(note("Events can be read on their way.", f"Use https, with SSL verification, at {page}"))
    return findings


async def check_deliveries(github: App, app: Registration) -> list[CheckResult]:
    recent = []
    async for delivery in github.deliveries():
        recent.append(delivery)
        if len(recent) == RECENT:
            break
    if not recent:
        return [note("GitHub has sent nothing in three days.", "Push to a pull request, and run this again.")]
    latest = recent[0]
    named = f"The latest ({latest.event}, {latest.time:%Y-%m-%d %H:%M %Z})"
    if _arrived(latest):
        lost = {delivery.guid for delivery in recent} - {delivery.guid for delivery in recent if _arrived(delivery)}
        if not lost:
            return [ok(f"{named} arrived, and no recent one was lost.")]
        return [note(f"{named} arrived; {len(lost)} before it did not.", f"See why at {app.deliveries_page}")]
    text = f"{named} got {f'HTTP {latest.status}' if latest.status else 'no answer'}."
    remedy = f"{_remedy(latest.status)} Then redeliver it at {app.deliveries_page}"
    # A new App is greeted before its server can have the credentials to start.
    is_greeting = latest.status != 401 and not any(
        _arrived(delivery) or is_read(delivery.event, delivery.action) for delivery in recent
    )
    return [note(f"{text} That is usual before the first start.", remedy) if is_greeting else problem(text, remedy)]


def _arrived(delivery: Delivery) -> bool:
    return 200 <= delivery.status < 300


def _remedy(status: int) -> str:
    if status == 401:
        return "Give the App and the server's GITHUB_WEBHOOK_SECRET the same value."
    if 300 <= status < 400 or status in (404, 405):
        return "Make the webhook's URL lead straight to the server's /webhook."
    if 400 <= status < 500:
        return "Let GitHub's requests pass unchanged through any proxy or firewall."
    if status == 503:
        return "Check that the server runs and that its database takes writes."
    return "Start `ci-triage serve`, and check that GitHub can reach it."
