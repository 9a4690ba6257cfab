"""An incident as an issue, and as the sentences of a message."""

from collections.abc import Iterator
from datetime import datetime
from hashlib import sha256

from bot.features.incidents.policy import Incident, IncidentKind, Suspects
from bot.model import Name, Repository, Sentence
from bot.text import count, inert, listed, written

MOST_COMMITS = 10
JOBS_IN_MESSAGE = 5
ENDINGS = {
    IncidentKind.SICK_MACHINE: "the machine runs jobs without faults, or has been out of use for a day",
    IncidentKind.OUTAGE: "a rerun passes, or the fault has not been seen for two hours",
    IncidentKind.BROKEN_BASE: "these jobs pass, or no longer run",
    IncidentKind.FAILING_NIGHTLY: "these jobs pass, or no longer run",
}


def issue_marker(incident: Incident) -> str:
    return f"<!-- ci-triage incident {incident.id} "


def is_as_written(incident: Incident, body: str) -> bool:
    """Whether nobody has edited an issue's body, which starts with a digest of its own text."""
    return body.startswith(_heading(incident, body.partition("\n")[2]))


def issue_title(incident: Incident) -> str:
    return written(incident.description.title, lambda name: inert.code(name.text, 80))


def issue_body(incident: Incident, repository: Repository) -> str:
    described = incident.description
    jobs = "\n".join(f"- {_markdown(line)}" for line in described.jobs)
    commits = [_markdown(line) for line in _commits(described.suspects, repository)]
    if incident.ended:
        status = f"**Over.** This lasted from {_time(incident.began)} to {_time(incident.ended)}. Its last state was:"
        parts = [status, _markdown(described.lead), jobs, *commits]
    else:
        closing = f"This began on {_time(incident.began)}. The issue closes by itself when {ENDINGS[incident.kind]}."
        hours = incident.kind.relapse_window.total_seconds() / 3600
        if incident.has_relapsed:
            closing += f" It has come back once, so that now has to hold for {hours:.0f} hours."
        parts = [_markdown(described.lead), jobs, *commits, closing]
    text = "\n\n".join(filter(None, parts))
    return f"{_heading(incident, text)}\n{text}"


def message(incident: Incident, repository: Repository) -> list[Sentence]:
    described, place = incident.description, Name(repository.name, repository.url)
    if incident.ended:
        lines = [("✅ ", place, ", over: ", *described.title, f" (began on {_time(incident.began)})")]
    else:
        lines = [("🚨 ", place, ", again: " if incident.has_relapsed else ": ", *described.title), described.lead]
        lines += [("• ", *line) for line in described.jobs[:JOBS_IN_MESSAGE]]
        if len(described.jobs) > JOBS_IN_MESSAGE:
            lines.append(("• and more",))
        lines += _commits(described.suspects, repository)
    if incident.issue:
        lines.append((Name(f"Issue {incident.issue}", f"{repository.url}/issues/{incident.issue}"),))
    return lines


def _heading(incident: Incident, text: str) -> str:
    digest = sha256(" ".join(text.split()).encode(errors="replace")).hexdigest()
    return f"{issue_marker(incident)}{digest[:12]} -->"


def _commits(suspects: Suspects | None, repository: Repository) -> Iterator[Sentence]:
    def commit(sha: str) -> Name:
        return Name(sha[:7], f"{repository.url}/commit/{sha}")

    if suspects is None:
        return
    commits = listed([commit(sha) for sha in suspects.commits], MOST_COMMITS)
    if suspects.last_pass and commits:
        span = f"{suspects.last_pass}...{suspects.first_failure}"
        link = Name(count(len(suspects.commits), "commit"), f"{repository.url}/compare/{span}")
        yield (
            "The last pass was at ",
            commit(suspects.last_pass),
            ". The failure came with ",
            link,
            ": ",
            *commits,
            ".",
        )
    elif suspects.last_pass:
        yield ("The last pass was at ", commit(suspects.last_pass), ", and no commit came between it and the failure.")
    elif commits:
        yield ("The first failing build names these commits as new: ", *commits, ".")
    else:
        yield ("The first known failure was at ", commit(suspects.first_failure), ". No earlier pass is on record.")


def _markdown(sentence: Sentence) -> str:
    return written(sentence, lambda name: inert.link(inert.code(name.text), name.url))


def _time(moment: datetime) -> str:
    return f"{moment.day} {moment:%b at %H:%M} UTC"
