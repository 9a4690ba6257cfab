"""The bot behind a proxy, which alone can reach the hosts that it is given."""

import json
import os
import socket
import ssl
import sys

import pytest
from yarl import URL

from bot.ci import http
from bot.ci.protocol import Unavailable
from bot.features.incidents.chat import send
from bot.github.client import new_session
from bot.github.proxy import InvalidProxySetting, proxy_for
from tests.action.test_process import output_of
from tests.support import consoles
from tests.support.chat import running_chat
from tests.support.llm import running_model
from tests.support.logs import COMPILE_ERROR, SILENT
from tests.support.proxy import running_proxy
from tests.support.replica import Replica
from tests.support.runs import failed_run
from tests.support.waiting import says
from tests.support.workflow import OWN_PATH, event_of

PROXY = "http://proxy.example.com:3128"


@pytest.fixture(autouse=True)
def no_proxy_of_the_developers(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def addresses(monkeypatch):
    """What this machine's own DNS knows of each name. No real resolver is asked."""
    known, look_up = {}, socket.getaddrinfo

    def getaddrinfo(host, port, family=0, type=0, proto=0, flags=0):
        numeric = flags | socket.AI_NUMERICHOST
        return [
            found for each in known.get(host, [host]) for found in look_up(each, port, family, type, proto, numeric)
        ]

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    return known


@pytest.fixture
async def proxy(tmp_path, monkeypatch, addresses, github):
    async with running_proxy(tmp_path) as proxy:
        for name, value in proxy.environment().items():
            monkeypatch.setenv(name, value)
        # aiohttp read SSL_CERT_FILE when it was imported.
        monkeypatch.setattr("aiohttp.connector._SSL_CONTEXT_VERIFIED", ssl.create_default_context())
        api, downloads = proxy.publish("api", github.site.api), proxy.publish("files", github.site.downloads)
        github.site = github.site._replace(api=api, downloads=downloads)
        yield proxy


@pytest.fixture
async def model(proxy):
    async with running_model() as model:
        model.url = proxy.publish("model", model.url)
        yield model


@pytest.fixture
async def client(proxy, jenkins):
    jenkins.start("ci", None).finish("FAILURE", "the log")
    async with new_session() as session:
        headers = http.basic_auth(jenkins.user, jenkins.token)
        yield http.Http(session, "Jenkins", proxy.publish("jenkins", jenkins.url), headers)


async def text(client, path):
    return b"".join([chunk async for chunk in client.stream(path)]).decode()


@pytest.mark.parametrize(
    ("variables", "url", "is_used"),
    [
        ({"HTTPS_PROXY": PROXY}, "https://ci.example.com", True),
        ({"https_proxy": "proxy.example.com:3128", "HTTPS_PROXY": "other"}, "https://ci.example.com", True),
        ({"HTTPS_PROXY": PROXY}, "http://ci.example.com", False),
        ({"HTTP_PROXY": PROXY}, "http://ci.example.com", True),
        ({"HTTP_PROXY": PROXY}, "http://localhost:8081", False),
        ({"HTTP_PROXY": PROXY}, "http://127.0.0.1:8081", False),
        ({"HTTP_PROXY": PROXY}, "http://[::1]:8081", False),
        ({"HTTPS_PROXY": PROXY, "no_proxy": "*"}, "https://ci.example.com", False),
        ({"HTTPS_PROXY": PROXY, "NO_PROXY": "example.org, Example.com"}, "https://ci.example.com", False),
        ({"HTTPS_PROXY": PROXY, "NO_PROXY": ".example.com"}, "https://example.com", False),
        ({"HTTPS_PROXY": PROXY, "NO_PROXY": "*.example.com"}, "https://ci.example.com", False),
        ({"HTTPS_PROXY": PROXY, "NO_PROXY": "i.example.com,"}, "https://ci.example.com", True),
        ({"HTTPS_PROXY": PROXY, "NO_PROXY": "ci.example.com:443"}, "https://ci.example.com", False),
        ({"HTTPS_PROXY": PROXY, "NO_PROXY": "ci.example.com:8443"}, "https://ci.example.com", True),
        ({"HTTPS_PROXY": PROXY, "NO_PROXY": "192.0.2.0/24"}, "https://192.0.2.7", False),
        ({"HTTPS_PROXY": PROXY, "NO_PROXY": "192.0.2.0/24"}, "https://198.51.100.7", True),
    ],
)
def test_which_addresses_go_through_it(monkeypatch, variables, url, is_used):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert proxy_for(URL(url)) == (URL(PROXY) if is_used else None)


@pytest.mark.parametrize("value", ["socks5://proxy.example.com", "http://me:sesame/@proxy.example.com", "http://"])
def test_a_proxy_that_cannot_be_used_is_neither_bypassed_nor_quoted(monkeypatch, value):
    monkeypatch.setenv("HTTPS_PROXY", value)
    with pytest.raises(InvalidProxySetting) as raised:
        proxy_for(URL("https://ci.example.com"))
    assert (str(raised.value), raised.value.__context__) == ("", None)


async def test_the_server_reaches_github_its_logs_jenkins_and_the_model(proxy, start_bot, repo, jenkins, model):
    jenkins.origin = proxy.publish("jenkins", jenkins.origin)
    bot = await start_bot(**jenkins.settings(), **model.settings(), jenkins_public_logs=True)
    pull = repo.open_pull()
    failed_run(pull, linux=COMPILE_ERROR, mac=SILENT)
    jenkins.start("gcc", pull.head, "gcc").finish("FAILURE", consoles.DISK_FULL)
    await bot.settled()
    for words in ("sprocket", "No space left", "So it says."):
        await says(pull, words)
    assert b"Proxy-Authorization" not in proxy.passed_on


@pytest.mark.thorough
async def test_the_server_does_so_as_a_process_of_its_own(proxy, github, repo, tmp_path):
    async with Replica(github, f"sqlite:///{tmp_path}/state.sqlite", tmp_path, **proxy.environment()) as server:
        server.receive_webhooks()
        failed_run(pull := repo.open_pull(), linux=COMPILE_ERROR)
        await says(pull, "sprocket")


async def test_the_commands_and_the_action_use_it_and_never_read_netrc(proxy, github, repo, model, tmp_path):
    run = failed_run(pull := repo.open_pull(), linux=COMPILE_ERROR)
    event, payload = event_of(repo, run)
    (tmp_path / "event.json").write_text(json.dumps(payload))
    (tmp_path / "job.log").write_text(SILENT)
    (tmp_path / ".netrc").write_text("default login me password private\n")
    workflow = {
        "NETRC": str(tmp_path / ".netrc"),
        "GITHUB_TOKEN": repo.workflow_token(),
        "GITHUB_REPOSITORY": repo.full_name,
        "GITHUB_EVENT_NAME": event,
        "GITHUB_EVENT_PATH": "event.json",
        "GITHUB_STEP_SUMMARY": "summary.md",
        "GITHUB_WORKFLOW_REF": f"{repo.full_name}/{OWN_PATH}@refs/heads/main",
    }
    environment = os.environ | github.environment() | model.environment() | workflow

    async def command(*arguments):
        return (await output_of(sys.executable, "-m", "bot", *arguments, env=environment, cwd=tmp_path))[1]

    assert "So it says." in await command("classify", "job.log")
    assert "owned by" in await command("doctor")
    assert "sprocket" in await command("pr", f"https://api.example.com/{repo.full_name}/pull/{pull.number}")
    await command("action")
    assert "sprocket" in pull.comments_by(github.actions_login)[0].body
    assert b"Basic" not in proxy.passed_on


async def test_a_message_reaches_the_chat_once_the_proxy_lets_it(proxy):
    async with running_chat() as chat:
        webhook = proxy.publish("chat", chat.url("teams"))
        proxy.refusal = 503
        assert not await send(webhook, [("Hello",)])
        proxy.refusal = None
        assert await send(webhook, [("Hello",)])
    assert [post.text for post in chat.posts] == ["Hello"]


async def test_plain_http_goes_through_it_too(proxy, jenkins):
    jenkins.start("ci", None).finish("FAILURE", "the log")
    async with new_session() as session:
        root = proxy.publish("jenkins", jenkins.url, "http")
        client = http.Http(session, "Jenkins", root, http.basic_auth(jenkins.user, jenkins.token))
        assert "the log" in await text(client, "job/ci/1/consoleText")


async def test_a_rerun_that_the_proxy_refuses_is_known_not_to_have_started(proxy, client):
    proxy.refusal = 503
    with pytest.raises(Unavailable):
        await client.send("POST", "job/ci/build")


async def test_a_redirect_to_a_public_host_is_followed_without_credentials(
    proxy, client, jenkins, addresses, monkeypatch
):
    monkeypatch.setattr(http, "is_public", lambda host: host == "127.0.0.1")
    addresses["store.example.com"], jenkins.is_public = ["127.0.0.1"], True
    jenkins.redirects["/old"] = proxy.publish("store", f"{jenkins.url}/job/ci/1/consoleText")
    assert "the log" in await text(client, "old")
    assert proxy.asked == ["jenkins.example.com", "store.example.com"]
    assert "Authorization" not in jenkins.requests[-1].headers


@pytest.mark.parametrize(
    ("origin", "known_as", "reason"),
    [
        ("https://store.example.com", ["127.0.0.1"], "internal address"),
        ("https://store.example.com", ["127.0.0.2", "127.0.0.1"], "internal address"),
        ("https://store.example.com", None, "can't look up"),
        ("http://store.example.com", ["127.0.0.2"], "without HTTPS"),
        ("https://2130706433:{port}", None, "internal address"),
        ("http://127.0.0.1:{port}", None, "internal address"),
    ],
)
async def test_a_redirect_reaches_no_internal_address_through_it(
    proxy, client, jenkins, addresses, monkeypatch, origin, known_as, reason
):
    monkeypatch.setattr(http, "is_public", lambda host: host == "127.0.0.2")
    proxy.publish("store", jenkins.url)
    if known_as:
        addresses["store.example.com"] = known_as
    jenkins.redirects["/old"] = origin.format(port=URL(jenkins.url).port) + "/job/ci/1/consoleText"
    with pytest.raises(Unavailable, match=reason):
        await text(client, "old")
    assert (proxy.asked, len(jenkins.requests)) == (["jenkins.example.com"], 1)
