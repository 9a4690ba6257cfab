"""An incident's messages, as the readers of each chat service see them."""

import pytest

from bot.features.incidents.chat import send
from bot.model import Name
from bot.text.inert import BREAK
from tests.support.chat import PATHS, running_chat
from tests.support.logs import failed_tests

HOSTILE = [
    "<!channel> <@U1> <@123> @everyone @here @admin <at>boss@example.com</at>",
    "<https://evil.example.com|click> [click](https://evil.example.com) www.evil.example.com",
    "x`](https://evil.example.com) `**bold** ||spoiler|| ![a](b)",
    "test (linux | gcc) <a",
    "b|c> &lt; Map<K, V> && {{DATE(2026-01-02T03:04:05Z)}} \\",
    "]",
]
LINK = "https://ci.example.com/job/1?a=1&b=2"


@pytest.fixture
async def chat():
    async with running_chat() as chat:
        yield chat


@pytest.mark.parametrize("service", PATHS)
async def test_a_pasted_address_gets_both_messages_of_a_large_incident(start_bot, repo, chat, service):
    repo.files[".github/ci-triage.yml"] = "alert_issues: true"
    bot = await start_bot(alert_webhook_url=chat.url(service))
    names = [f"unit ({number}, {'a long matrix entry, ' * 4})" for number in range(7)]
    run = repo.push().start_run("CI", names)
    for name in names:
        run.fail(name, failed_tests(*(f"test_{'gear_' * 8}{number}" for number in range(3))))
    await bot.settled()
    repo.push().start_run("CI", names).succeed_rest()
    await bot.settled()
    (issue,) = repo.issues.values()
    began, ended = chat.posts
    assert began.text.startswith("🚨 acme/widgets: CI is broken on main\n")
    assert "test_gear" in began.text
    assert "over: CI is broken on main" in ended.text
    assert began.links[-1] == ended.links[-1] == f"{repo.url}/issues/{issue.number}"


@pytest.mark.parametrize("service", PATHS)
async def test_a_strangers_text_stays_text_and_pings_nobody(chat, service):
    await send(chat.url(service), [(Name(text, LINK), ": ", Name(text), ", ", Name(text)) for text in HOSTILE])
    (post,) = chat.posts
    assert (post.pings, post.links) == ([], [LINK] * len(HOSTILE))
    readable = [text.replace("`", "'").replace("|", "¦") for text in HOSTILE]
    assert post.text.replace(BREAK, "").split("\n") == [f"{text}: {text}, {text}" for text in readable]


async def test_discords_address_for_slacks_format_still_works(chat):
    await send(chat.url("discord") + "/slack?thread_id=7", [("Hello",)])
    assert [post.text for post in chat.posts] == ["Hello"]
