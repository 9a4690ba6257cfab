"""How incidents follow trouble, and what is said of them."""

import re
from dataclasses import replace
from datetime import timedelta
from itertools import pairwise

import sqlalchemy as sa
from hypothesis import given
from hypothesis import strategies as st

from bot.features.incidents import policy as incidents
from bot.features.incidents import queries as store
from bot.features.incidents.chat_formats import slack
from bot.features.incidents.policy import Description, IncidentKind, Suspects, Trouble, advance
from bot.features.incidents.wording import issue_body, issue_title, message
from bot.history.questions.machines import find_sickness
from bot.model import Name
from bot.store.tables import metadata
from tests.history.test_questions import failing, fault
from tests.support.records import NOW, REPOSITORY

TROUBLE = Trouble(IncidentKind.OUTAGE, "dns", NOW, Description(("Outage",), ("It is down.",)))
MARKUP = ["<!channel>", "<@U1>", "<https://evil.example.com|x>", "`", "@here", "*", "\n", "&lt;", "#12", "a", " "]


def everything_said(trouble):
    (incident,) = advance([], [trouble], NOW)
    return issue_title(incident) + issue_body(incident, REPOSITORY) + slack(message(incident, REPOSITORY))["text"]


@given(st.lists(st.booleans(), max_size=24))
def test_two_hours_of_any_trouble_are_one_incident_that_changes_three_times_at_most(pattern):
    known, states = [], [None]
    for step, is_troubled in enumerate(pattern):
        known = advance(known, [TROUBLE] * is_troubled, NOW + timedelta(minutes=5 * step))
        states += [each.state for each in known]
    assert len(known) == any(pattern)
    assert sum(before != after for before, after in pairwise(states)) <= 3


def test_trouble_long_afterwards_is_a_new_incident():
    ended = advance(advance([], [TROUBLE], NOW), [], NOW)
    old, new = advance(ended, [TROUBLE], NOW + timedelta(hours=3))
    assert (old.state, new.state, old.id == new.id) == ("ended", "open", False)


def test_a_whole_fleet_of_sick_machines_opens_only_a_few_incidents():
    assert len(advance([], [replace(TROUBLE, subject=str(n)) for n in range(99)], NOW)) == incidents.MOST_OPEN


def test_removed_text_leaves_the_stored_incidents():
    trouble = replace(TROUBLE, subject="hunter2", description=Description((Name("hunter2"),), (Name("kept"),)))
    with sa.create_engine("sqlite://").begin() as connection:
        metadata.create_all(connection)
        store.save(connection, 1, advance([], [trouble], NOW))
        store.rewrite_names(connection, 1, lambda text: text.replace("hunter2", "x"))
        (stored,) = store.since(connection, 1, NOW)
    assert (stored.subject, stored.description) == ("x", Description((Name("x"),), (Name("kept"),)))


def test_nothing_from_a_private_log_is_said():
    faults = [fault(-n, n, "disk", host="secret-host", quote="secret line", quotable=False) for n in range(5)]
    failure = failing("secret_test", branch="main", quote="secret line", quotable=False)
    broken = incidents.failing_jobs([(failure, failure)], Suspects(None, "abc", ()), is_nightly=False)
    assert "secret" not in everything_said(incidents.sick_machine(find_sickness("secret-host", faults)))
    assert "secret" not in everything_said(broken)


@given(st.lists(st.sampled_from(MARKUP)).map("".join))
def test_a_strangers_text_stays_text(text):
    name = Name(text, f"https://ci.example.com/{text}")
    (incident,) = advance([], [replace(TROUBLE, description=Description((Name(text),), (name,)))], NOW)
    said = slack(message(incident, REPOSITORY))["text"]
    unlinked = re.sub(r"<https://(?:ci|github)\.example\.com/[^<>|\s`]*\|(`[^`]+`)>", r"\1", said)
    assert re.fullmatch(r"🚨 `acme/widgets`: `[^`<>\n]+`\n`[^`<>\n]+`", unlinked)
    assert not re.search(r"://|@\w", unlinked)
    assert not re.search(r"@\w|#\d", re.sub(r"\]\(\S+\)", "", issue_title(incident) + issue_body(incident, REPOSITORY)))
