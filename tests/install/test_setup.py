import json
import signal
import stat
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote

import pytest
from yarl import URL

from bot.fakes.github import LocalGitHub
from bot.fakes.github.routes import ROUTES
from bot.fakes.github.routes.table import Route
from bot.github.events import SUBSCRIPTIONS
from bot.github.registration import Site
from bot.settings.app import Settings
from tests.install.commands import assert_no_secret, fetch, invoke

ENV = Path(".env")


@pytest.fixture
async def github():
    """An Enterprise Server, whose App's webhook secret can be changed."""

    def change_hook(request):
        request.world.webhooks.secret = request.given("secret", str)
        return {}

    ROUTES.append(route := Route("PATCH", "/app/hook/config", "jwt", 200, change_hook))
    async with LocalGitHub(prefix="/api/v3") as local:
        ROUTES.remove(route)
        yield local


class Form(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.fields = {}
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        if tag == "form":
            self.action = dict(attributes)["action"]
        if tag == "input":
            self.fields[dict(attributes)["name"]] = dict(attributes)["value"]

    async def submit(self):
        """The address that GitHub sends the browser back to."""
        return URL((await fetch(self.action, self.fields, allow_redirects=False)).headers["location"])


@pytest.fixture
def begin(launch, github):
    async def start(options="", **variables):
        line = f"python -m bot setup --github {github.web_url} --url triage.example.com {options}"
        setup = await launch(line, **variables)
        await setup.prints("Waiting for GitHub")
        return setup, Form((await fetch((await setup.prints(r"http://127\.0\.0\.1:\d+/\S+"))[0])).page)

    return start


async def test_from_nothing_to_a_server_that_the_doctor_passes(begin, launch, github, repo):
    setup, form = await begin("--org acme")
    assert URL(form.action).path == "/organizations/acme/settings/apps/new"
    page = (await fetch(await form.submit())).page
    assert await setup.ended() == 0

    (manifest,) = github.manifests
    assert manifest["hook_attributes"]["url"] == "https://triage.example.com/webhook"
    assert manifest["public"] is False
    assert set(manifest["default_events"]) == set(SUBSCRIPTIONS)
    writes = {name for name, level in manifest["default_permissions"].items() if level != "read"}
    assert writes == {"actions", "issues", "pull_requests"}
    assert stat.S_IMODE(ENV.stat().st_mode) == 0o600
    assert f"{github.web_url}/apps/ci-triage/installations/new" in setup.output
    assert_no_secret(setup.output + page, github)

    server = await launch("python -m bot serve")
    github.webhook_url = f"{await server.listening()}/webhook"
    repo.open_pull()
    await github.delivered()
    doctor = await launch("python -m bot doctor")
    assert await doctor.ended() == 0, doctor.output
    assert "arrived, and no recent one was lost" in doctor.output


async def test_it_asks_for_the_address_until_it_gets_one(launch, github):
    setup = await launch(f"python -m bot setup --github {github.web_url}")
    setup.process.stdin.write(b"what is that\n https://example.com/bots/triage \n")
    page = (await fetch((await setup.prints(r"http://127\.0\.0\.1:\d+/\S+"))[0])).page
    assert json.loads(Form(page).fields["manifest"])["hook_attributes"]["url"] == "https://example.com/bots/triage"


async def test_only_this_runs_state_is_taken(begin, github):
    setup, form = await begin()
    back = await form.submit()
    assert (await fetch(back.origin())).status == 404
    for wrong in (back.update_query(state="other"), back.update_query(state="é"), back.without_query_params("state")):
        assert (await fetch(wrong)).status == 400
    assert not github.calls
    assert not ENV.exists()
    assert (await fetch(back)).status == 200
    assert await setup.ended() == 0


async def test_with_a_browser_that_cannot_reach_the_machine(begin, github):
    setup, _ = await begin("""--name "Ann's <bot> #1 & 100%" """)
    form = Form(unquote((await setup.prints(r"data:text/html,([^\s#]+)\n"))[1]))
    assert URL(form.action).path == "/settings/apps/new"
    assert json.loads(form.fields["manifest"])["name"] == "Ann's <bot> #1 & 100%"
    setup.process.stdin.write(f"what?\n {await form.submit()}\r\n".encode())
    assert await setup.ended() == 0
    assert Settings.load().private_key() == github.private_key


async def test_a_failed_exchange_can_be_retried(begin, github):
    setup, form = await begin()
    back = await form.submit()
    github.faults.fail("conversions", 502)
    assert "Reload the page" in (await fetch(back)).page
    assert (await fetch(back)).status == 200
    assert await setup.ended() == 0


async def test_ctrl_c_does_not_lose_a_key_on_its_way(begin, github):
    setup, form = await begin()
    slow = github.faults.delay("conversions", 0.5, after=True)
    setup.process.stdin.write(f"{await form.submit()}\n".encode())
    await slow.reached.wait()
    setup.process.send_signal(signal.SIGINT)
    await setup.ended()
    assert Settings.load().private_key() == github.private_key


@pytest.mark.parametrize("can_be_set", [True, False])
async def test_a_null_webhook_secret_is_replaced(begin, github, can_be_set):
    github.webhooks.secret = None
    if not can_be_set:
        github.faults.fail("PATCH", 403)
    setup, form = await begin()
    await fetch(await form.submit())
    assert await setup.ended() == 0
    secret = Settings.load().github_webhook_secret.get_secret_value()
    assert len(secret) == 64
    assert secret not in setup.output
    assert github.webhook_secret == (secret if can_be_set else None)
    assert ("Copy GITHUB_WEBHOOK_SECRET" in setup.output) != can_be_set


async def test_replacing_an_app_keeps_the_old_one_and_the_other_settings(begin):
    ENV.write_text("GITHUB_APP_ID=7\nGITHUB_PRIVATE_KEY_FILE=old.pem\nHISTORY_DAYS=5\n")
    assert "--replace" in (await invoke("setup", "--url", "triage.example.com")).output
    setup, form = await begin("--replace --public", GITHUB_APP_ID="7")
    await fetch(await form.submit())
    assert await setup.ended() == 0
    assert ENV.read_text().startswith("# GITHUB_APP_ID=7\n# GITHUB_PRIVATE_KEY_FILE=old.pem\nHISTORY_DAYS=5\n")
    assert (Settings.load().github_app_id, Settings.load().allowed_accounts) == ("4242", {"acme"})
    assert "Unset GITHUB_APP_ID." in setup.output


async def test_the_key_is_saved_elsewhere_if_the_file_has_gone_bad_meanwhile(begin, github, tmp_path):
    setup, form = await begin(TMPDIR=str(tmp_path))
    ENV.write_text("half a li")
    await fetch(await form.submit())
    assert await setup.ended() == 1
    (rescued,) = tmp_path.glob("*.env")
    assert str(rescued) in setup.output
    assert stat.S_IMODE(rescued.stat().st_mode) == 0o600
    assert ENV.read_text() == "half a li"
    rescued.replace(ENV)
    assert Settings.load().private_key() == github.private_key


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--url localhost:8080", "GitHub can't reach that"),
        ("--url ftp://triage.example.com", "expected an address"),
        ("--url triage.example.com --org a/b", "expected the organisation's name"),
        ("--url triage.example.com --github ssh://git.example.com", "expected a host"),
    ],
)
async def test_a_bad_option(options, message):
    result = await invoke("setup", *options.split())
    assert result.exit_code == 2
    assert message in result.output


@pytest.mark.parametrize(
    ("address", "web", "api"),
    [
        ("github.com", "https://github.com", "https://api.github.com"),
        ("https://api.github.com", "https://github.com", "https://api.github.com"),
        ("https://www.GitHub.com/acme", "https://github.com", "https://api.github.com"),
        ("acme.ghe.com", "https://acme.ghe.com", "https://api.acme.ghe.com"),
        ("https://api.acme.ghe.com/", "https://acme.ghe.com", "https://api.acme.ghe.com"),
        ("git.example.com:8443", "https://git.example.com:8443", "https://git.example.com:8443/api/v3"),
        ("https://api.example.com/api/v3", "https://api.example.com", "https://api.example.com/api/v3"),
    ],
)
def test_where_each_kind_of_github_lives(address, web, api):
    site = Site.at(address)
    assert (str(site.web), str(site.api)) == (web, api)


@pytest.mark.parametrize(("options", "level"), [([], "read"), (["--merge-check"], "write")])
async def test_the_merge_checks_permissions_are_asked_for_only_on_request(begin, options, level):
    _, form = await begin(*options)
    asked = json.loads(form.fields["manifest"])["default_permissions"]
    assert (asked["checks"], asked["statuses"]) == (level, level)
