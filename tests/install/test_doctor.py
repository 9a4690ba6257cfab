import re
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from bot.fakes.github.payloads import accounts
from bot.github.events import OPTIONAL_SUBSCRIPTIONS
from bot.install.database_checks import check_database
from bot.install.findings import Level
from bot.store.database import Database
from tests.install.commands import assert_no_secret, invoke
from tests.support.llm import opinion, running_model


@pytest.fixture
def doctor(github, repo, configure, monkeypatch):
    monkeypatch.setattr("bot.logs.configure_logs", lambda level: None)  # it would outlive the test
    github.webhooks.hold()
    github.webhook_url = "https://127.0.0.1/webhook"  # held, so nothing is sent there

    async def run(**changes):
        configure(**changes)
        result = await invoke("doctor")
        assert_no_secret(result.output, github)
        assert result.exit_code == ("PROBLEM" in result.output)
        assert not re.search(r"PROBLEM +(?! ).*\n(?! +-> \S)", result.output), "it gives no remedy"
        return result.output

    return run


def problems(output):
    """Each with its remedy, on one line."""
    return [" ".join(each.split()) for each in re.findall(r"PROBLEM(.*(?:\n +->.*)?)", output)]


async def test_a_sound_set_up_passes_and_is_left_as_it_was(doctor, github, folder):
    assert "No problems found." in await doctor()
    assert {call.method for call in github.calls} == {"GET"}
    assert not list(folder.iterdir())


async def test_with_no_settings_at_all(doctor):
    output = await doctor(GITHUB_APP_ID="", GITHUB_PRIVATE_KEY="", GITHUB_WEBHOOK_SECRET="")
    assert len(problems(output)) == 3
    assert re.search("ok +Database", output)


async def test_it_goes_on_after_each_problem(doctor, github):
    github.permissions["issues"] = "read"
    github.events.remove("status")
    github.faults.fail("GET /app/installations", 403, "No")
    found = problems(await doctor(PORT="http", DATABASE_URL="sqlite:///none/state.sqlite"))
    assert [each.split()[0] for each in found] == ["Settings", "Permissions", "Events", "Installations", "Database"]
    assert "Issues: write" in found[1]
    assert found[1].endswith("/settings/apps/ci-triage/permissions")


async def test_a_default_never_stands_in_for_a_bad_address(doctor, github, monkeypatch):
    monkeypatch.setattr("bot.install.doctor.App", lambda *_: pytest.fail("it called a GitHub"))
    output = await doctor(GITHUB_API_URL="git.example.com", DATABASE_URL="postgres://a:b@c@/d?host=/none")
    assert re.findall(r"skipped +(\w+)", output) == ["App", "Database"]


async def test_what_only_deserves_a_note(doctor, github):
    github.permissions["contents"] = "write"
    github.events.remove("workflow_job")
    github.webhook_url = "http://me:sesame@127.0.0.1/hook?pass=sesame"
    Path(".env").write_text("DRY_RUN=1\nREPORT_PASSWORD=sesame\nEDITOR=vi\n")
    Path(".env").chmod(0o644)
    output = await doctor()
    assert not problems(output)
    for words in ("contents: write", "Use https", "proxy", "DRY_RUN is on", "short enough", "chmod 600"):
        assert words in output
    assert "workflow_job, which is optional" in output
    assert "sesame" not in output
    assert "EDITOR" not in output


async def test_another_apps_key(doctor):
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    key = rsa.generate_private_key(65537, 2048).private_bytes(*form).decode()
    (found,) = problems(await doctor(GITHUB_PRIVATE_KEY=key))
    assert "of the same App" in found


async def test_another_apps_id(doctor):
    (found,) = problems(await doctor(GITHUB_APP_ID="7"))
    assert "Set GITHUB_APP_ID" in found


async def test_an_address_that_is_not_the_apis(doctor, github):
    (found,) = problems(await doctor(GITHUB_API_URL=f"{github.web_url}/api"))
    assert found.endswith(f"usually at {github.web_url}/api/v3")


async def test_each_installation_is_checked(doctor, github, monkeypatch):
    github.installations |= {2: "slow", 3: "paused", 4: "stranger"}
    changes = {
        2: {"permissions": github.permissions | {"actions": "read"}},
        3: {"suspended_at": "2026-01-01T00:00:00Z"},
    }
    as_registered = accounts.installation
    monkeypatch.setattr(accounts, "installation", lambda world, id: as_registered(world, id) | changes.get(id, {}))
    output = await doctor(ALLOWED_ACCOUNTS="Acme, slow, paused")
    slow, paused = problems(output)
    assert "slow has not accepted Actions: write" in slow
    assert slow.endswith("/installations/2")
    assert "suspended on paused" in paused
    assert "leaves them out: stranger" in output


async def test_an_app_that_is_not_installed_and_has_no_webhook(doctor, github):
    github.installations.clear()
    github.webhook_url = None
    installations, webhook = problems(await doctor())
    assert installations.endswith("/installations/new")
    assert "has no webhook" in webhook


async def test_deliveries_with_the_wrong_secret_and_after_mending_it(doctor, github, repo, start_bot):
    await start_bot(github_webhook_secret="another")
    github.webhooks.release()
    repo.open_pull()
    await github.delivered()
    (found,) = problems(await doctor())
    assert "HTTP 401" in found
    assert "GITHUB_WEBHOOK_SECRET the same value" in found

    github.webhooks.secret = "another"
    repo.open_pull()
    await github.delivered()
    assert re.search(r"note +Deliveries .* arrived; \d+ before it did not", await doctor())


@pytest.mark.parametrize(("event", "level"), [("ping", "note"), ("status", "PROBLEM")])
async def test_an_unanswered_delivery(doctor, github, event, level):
    github.webhooks.drop_rate = 1
    github.webhooks.release()
    github.webhooks.send(event, {"installation": {"id": 1}})
    await github.delivered()
    assert re.search(f"{level} +Deliveries .* got no answer", await doctor())


async def test_strangers_text_stays_text(doctor, github):
    github.faults.fail("hook/config", 403, "no\x1b]0;x\x07\r\u202e\x9b\nok token=abcdef123456")
    output = await doctor()
    assert all(line.isprintable() for line in output.split("\n"))
    assert "ok token=***" in problems(output)[0]


@pytest.mark.parametrize(("status", "level"), [(200, "ok"), (401, "PROBLEM")])
async def test_a_ci_server(doctor, status, level):
    async def answer(request):
        return web.json_response({}, status=status)

    async with RawTestServer(answer) as jenkins:
        output = await doctor(JENKINS_URL=str(jenkins.make_url("")), JENKINS_USER="bot", JENKINS_TOKEN="sesame")
    assert re.search(f"{level} +CI servers +Jenkins at http", output)
    assert ("JENKINS_TOKEN" in output) == (level == "PROBLEM")
    assert "sesame" not in output


async def test_bad_settings_for_a_ci_server_leave_the_other_checks(doctor):
    output = await doctor(JENKINS_URL="jenkins", JENKINS_USER="bot", JENKINS_TOKEN="sesame")
    assert re.search("(?s)PROBLEM +Settings +JENKINS_URL.*ok +Database.*skipped +CI servers", output)


async def test_sqlite_where_the_disk_is_discarded(doctor):
    (found,) = problems(await doctor(DYNO="run.1"))
    assert "Heroku discards its disk" in found


def prepare(url, *statements, migrate=True):
    with closing(Database(url)) as database:
        if migrate:
            database.migrate()
        with database.engine.begin() as connection:
            for statement in statements:
                connection.exec_driver_sql(statement)
            return sa.inspect(connection).get_table_names()


def test_a_database_before_and_after_the_first_start(database_url):
    prepare(database_url, migrate=False)
    assert "the server will set up its tables" in check_database(database_url).text
    assert prepare(database_url, migrate=False) == []
    prepare(database_url)
    assert "the schema is current" in check_database(database_url).text


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("UPDATE ci_triage_version SET version_num = '9999'", "newer release"),
        ("DROP TABLE replicas", "Tables are missing: replicas"),
        ("DROP TABLE ci_triage_version", "Another program has tables"),
    ],
)
def test_a_database_with_the_wrong_schema(database_url, statement, words):
    prepare(database_url, statement)
    finding = check_database(database_url)
    assert finding.level is Level.PROBLEM
    assert words in finding.text


@pytest.mark.parametrize("migrate", [True, False])
def test_a_database_that_takes_no_writes(postgres, migrate):
    url = postgres.new_database()
    prepare(url, f"ALTER DATABASE {sa.make_url(url).database} SET default_transaction_read_only = on", migrate=migrate)
    assert "It takes no writes" in check_database(url).text


async def test_an_unreachable_database(doctor, folder):
    (found,) = problems(await doctor(DATABASE_URL=f"postgres://me:hunter-two@/db?host={folder}"))
    assert "It can't be opened" in found
    assert "hunter-two" not in found


async def test_what_stops_the_start_is_a_problem(doctor):
    Path(".env").write_text("DRYRUN=true\nALLOWED_ACCOUNTS=@acme\nLLM_URL=https://llm.example.com/v1\n")
    misspelt, model, account = problems(await doctor())
    assert "Did you mean DRY_RUN?" in misspelt
    assert "LLM_MODEL: must name the model" in model
    assert "ALLOWED_ACCOUNTS: expected names" in account


async def test_the_language_model_is_tried(doctor):
    async with running_model() as model:
        assert "misjudged" in await doctor(**model.environment())
        model.answer = lambda question: opinion() if "main.c" in question else opinion("infrastructure", "runner")
        assert "small judged two sample failures rightly" in await doctor()
        model.thought_tokens = 9000
        assert "LLM_MAX_TOKENS" in problems(await doctor())[0]
        assert "HTTP 401" in problems(await doctor(LLM_API_KEY="another"))[0]


async def test_it_says_how_to_get_the_permissions_for_the_merge_check_and_demands_none(doctor, github):
    output = await doctor()
    assert re.search(r"note .*needs Checks: write\.\n +-> To use `merge_check`.*Commit statuses: write", output)
    github.permissions["checks"] = "write"
    assert re.search(r"note .*lacks Commit statuses: write, so a ruleset .*\n +-> .*/permissions", await doctor())
    github.permissions["statuses"] = "write"
    assert not re.search(": write|more than it needs", await doctor())


@pytest.mark.parametrize(("name", "title"), [("checks", "Checks"), ("statuses", "Commit statuses")])
async def test_it_names_who_has_not_accepted_them(doctor, github, monkeypatch, name, title):
    github.permissions |= {"checks": "write", "statuses": "write"}
    describe, accepted = accounts.installation, github.permissions | {name: "read"}
    monkeypatch.setattr(accounts, "installation", lambda *given: describe(*given) | {"permissions": accepted})
    assert re.search(rf"note .*acme has not accepted {title}: write.*\n +-> .*/installations/1", await doctor())


async def test_an_app_without_the_optional_events_is_told_what_each_would_add(doctor, github):
    github.events -= OPTIONAL_SUBSCRIPTIONS
    output = await doctor()
    assert not problems(output)
    for event in OPTIONAL_SUBSCRIPTIONS:
        assert re.search(rf"{event}, which is optional\. Without it, .*\n +-> Tick it .*/permissions", output)
