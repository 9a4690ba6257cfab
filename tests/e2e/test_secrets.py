"""A secret reaches no comment, whether it stands in a log's line, in a test's message or in its name."""

import random

from tests.support.logs import actions_log
from tests.support.runs import failed_run
from tests.support.secrets import filled, survives
from tests.support.waiting import body

FORMS = [
    '~ password = "{P}" -> "{Q}"',
    "CREATE USER ci IDENTIFIED WITH caching_sha2_password BY '{W}'",
    "db.example.com:5432:app:ci:{O}",
    "https://chat.example.com/hooks/{L}",
    "editor -serial {S} --seed {H}",
    "mnemonic: {M}",
    "args = ('ci', '{P}')",
    "postgres://ci:{O}@db.example.com/app",
]


def failed_test(name, message):
    return actions_log("=== short test summary info ===", f"FAILED tests/a.py::{name} - {message}", "=== 1 failed ===")


async def test_it_is_masked_in_each_place(bot, repo):
    pulls = []
    for form in FORMS:
        text, secrets = filled(form, random.Random(1))
        failed_run(
            pull := repo.open_pull(),
            line=actions_log(f"Error: {text}"),
            message=failed_test("test_gear", f"RuntimeError: {text}"),
            name=failed_test(f"test_gear[{text}]", "assert 0"),
        )
        pulls.append((pull, secrets))
    await bot.settled()
    for pull, secrets in pulls:
        assert body(pull).count("***") >= 3
        assert not survives(secrets, body(pull))
