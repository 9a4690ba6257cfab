"""The labelled logs that the scorer learns from: real ones, and written examples."""

import json
import random
import re
import tarfile
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from bot.classify.decide.wording import KINDS
from bot.classify.scan.matcher import built_in
from bot.classify.scan.rulebook import PLAIN_WEIGHT, SERVICE_FAULTS, STEP_ROLES, Role, Rule
from bot.classify.scan.text import bare, pasted
from bot.inputs.files import saved_logs

HERE = Path(__file__).parent
STORIES = HERE.parent / "tests" / "classify" / "stories"
VERDICT_OF_KIND = {"code": "code", "network": "infrastructure", "runner": "infrastructure", "other": "unknown"}
# What CI systems print before and after a step's own output.
FRAMES = (
    ("##[group]Run ./ci.sh\n./ci.sh\n##[endgroup]", "##[error]Process completed with exit code 1."),
    (
        "Started by user admin\nRunning as SYSTEM\nBuilding in workspace /var/lib/jenkins/workspace/gears\n"
        "[gears] $ /bin/sh -xe /tmp/jenkins1.sh\n+ ./build.sh",
        "Build step 'Execute shell' marked build as failure\nFinished: FAILURE",
    ),
    (
        "[Pipeline] { (Build)\n[Pipeline] sh\n+ make all",
        "[Pipeline] }\n[Pipeline] // stage\n[Pipeline] End of Pipeline\nERROR: script returned exit code 1\n"
        "Finished: FAILURE",
    ),
    ("Started by an SCM change\nBuilding on master in workspace C:\\jenkins\\workspace\\gears", "Finished: FAILURE"),
    ("$ ./ci.sh", 'The command "./ci.sh" exited with 1.\nDone. Your build exited with 1.'),
    ('Executing "step_script" stage of the job script\n$ make', "ERROR: Job failed: exit code 1"),
    (
        "[Pipeline] { (Deploy)\n{chatter}\n[Pipeline] }\n[Pipeline] // node\n[Pipeline] End of Pipeline",
        "\tat hudson.model.Executor.run(Executor.java:429)\nFinished: FAILURE",
    ),
    ("", "make: *** [Makefile:12: all] Error 1"),
)
_GIT_FAILED = (
    "Fetching changes from the remote Git repository\nERROR: Error fetching remote repo 'origin'\n"
    "hudson.plugins.git.GitException: Failed to fetch from https://git.example.com/acme/gears.git\n"
    'Caused by: hudson.plugins.git.GitException: Command "git fetch --tags" returned status code 128:\nstdout: '
)
# How a tool's reason for failing begins, and what it prints before and after, whatever the reason.
TOOL_FRAMES = (
    (
        "[ERROR] ",
        "[gears] $ mvn clean install\n[INFO] Scanning for projects...\n[INFO] BUILD FAILURE\n[INFO] Total time: 4.1 s",
        "[ERROR] \n[ERROR] To see the full stack trace of the errors, re-run Maven with the -e switch.\n"
        "[ERROR] Re-run Maven using the -X switch to enable full debug logging.",
    ),
    (
        "> ",
        "FAILURE: Build failed with an exception.\n\n* What went wrong:\nExecution failed for task ':gears:build'.",
        "\n* Try:\n> Run with --stacktrace option to get the stack trace.\n\nBUILD FAILED in 12s",
    ),
    ("stderr: ", _GIT_FAILED, "\n\t... 11 more\nERROR: Error fetching remote repo 'origin'"),
    (
        "stderr: ",
        _GIT_FAILED,
        "fatal: Could not read from remote repository.\nERROR: Error cloning remote repo 'origin'",
    ),
    ("stderr: ", _GIT_FAILED, "fatal: The remote end hung up unexpectedly\nERROR: Error fetching remote repo 'origin'"),
)
RETRIES = (
    "Warning: Transient problem. Will retry in 2 seconds. 2 retries left.",
    "Retrying in 5 s (attempt 2 of 3)",
    "Falling back to the local cache",
    "Ignoring the error and continuing",
)


@dataclass(frozen=True)
class Sample:
    source: str  # real, stories or written
    id: str
    project: str  # samples of one project are never on both sides of a split
    log: bytes
    verdict: str | None
    kind: str | None
    evidence: tuple[tuple[int, int], ...] = ()  # the lines that explain the failure, where they are marked

    def is_marked(self, line: int | None) -> bool:
        return any(first <= (line or 0) <= last for first, last in self.evidence)

    def marked_lines(self) -> list[str]:
        rows = self.log.decode(errors="replace").split("\n")
        return [bare(pasted(row[:2000])) for first, last in self.evidence for row in rows[first - 1 : last]]


def labels_in(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def logs_in(folder: Path) -> dict[str, bytes]:
    """A corpus keeps its logs in logs/ or logs.tar.xz. A pair's failed log goes by the pair's id."""
    if (folder / "logs").is_dir():
        files = {path.name: path.read_bytes() for path in (folder / "logs").iterdir()}
    else:
        with tarfile.open(folder / "logs.tar.xz") as archive:
            files = {Path(each.name).name: archive.extractfile(each).read() for each in archive if each.isfile()}
    return {name.removesuffix(".log").removesuffix(".failed"): log for name, log in files.items()}


def real(corpora: Path, *, for_testing: bool = False) -> Iterator[Sample]:
    """Yield the logs of each corpus in the folder: those for training, or else those that are kept for testing."""
    frozen = {label["id"]: label for label in labels_in(HERE / "labels" / "frozen.jsonl")}
    ours = frozen | {label["id"]: label for label in labels_in(HERE / "labels" / "training.jsonl")}
    for folder in sorted(path for path in corpora.iterdir() if any(path.glob("logs*"))):
        own = labels_in(folder / "labels.jsonl") if (folder / "labels.jsonl").exists() else []
        labels, logs = ours | {label["id"]: label for label in own if "labelled_as" not in label}, logs_in(folder)
        for name in sorted(logs.keys() & labels.keys()):
            if "project" in labels[name] and (name in frozen) == for_testing:
                yield labelled(labels[name], logs[name])


def _labelled_job(log: bytes, label: dict) -> bytes:
    """Of the log of a whole run, the job that holds the marked lines."""
    with tempfile.NamedTemporaryFile() as file:
        file.write(log)
        file.flush()
        jobs = [b"".join(chunks) for _, chunks in saved_logs(file.name)]
    line = label["evidence"][0][0] if label["evidence"] else 1
    return next((job for job in jobs if any(job.split(b"\n", line)[line - 1 : line])), jobs[0])


def labelled(label: dict, log: bytes) -> Sample:
    verdict, evidence = label.get("verdict"), tuple(map(tuple, label["evidence"]))
    kind, project = _kind(verdict, label.get("category")), label.get("project", "").lower()
    return Sample("real", label["id"], project, _labelled_job(log, label), verdict, kind, evidence)


def _kind(verdict: str | None, category: str | None) -> str | None:
    if verdict == "infrastructure":
        return "network" if category in (*SERVICE_FAULTS, None) else "runner"
    return "code" if verdict == "code" else None


def stories() -> Iterator[Sample]:
    for path in sorted(STORIES.glob("*.txt")):
        _, *parts = re.split(r"(?m)^=== ([a-z]+)(?:/([a-z-]+))?: (.*)\n", path.read_text(encoding="utf-8"))
        for verdict, _category, title, log in zip(*[iter(parts)] * 4, strict=True):
            if verdict in VERDICT_OF_KIND.values():
                yield Sample("stories", title, title, log.encode(), verdict, None)


def examples() -> Iterator[tuple[str, list[str]]]:
    """The kind and the lines of each row of examples/KIND.tsv."""
    return ((kind, lines) for kind in KINDS for lines in _rows(HERE / "examples" / f"{kind}.tsv"))


def _rows(path: Path) -> list[list[str]]:
    return [row.split("\t") for row in path.read_text(encoding="utf-8").splitlines()]


def rule_examples() -> Iterator[tuple[str, list[str]]]:
    for rule in built_in().rules:
        if (kind := _kind_of_rule(rule)) and not rule.hosted_only:
            # The written faults are mostly ones that no rule knows, so the everyday ones are repeated.
            yield from ((kind, [text]) for text in rule.examples * (2 if rule.role is Role.FAULT else 1))


def _kind_of_rule(rule: Rule) -> str | None:
    says_nothing = rule.verdict or rule.role in STEP_ROLES or (rule.role is Role.WRAPPER and rule.weight > 1)
    return _kind(rule.verdict, rule.category) or ("other" if says_nothing else None)


def _is_plain_error(rule: Rule) -> bool:
    """No fault brings it about, however close before it one was printed."""
    return rule.role is Role.ERROR and rule.weight > PLAIN_WEIGHT and rule.category != "other"


def written(chatter: list[list[str]]) -> Iterator[Sample]:
    """Each example as a pasted extract, or as a step after some output.

    Some follow a complaint or a fault that the step survived, and some network faults are followed by what they
    bring about. Steps that print only chatter before they fail are added.
    """
    rows, chance = list(examples()), random.Random(0)
    rows += [("other", lines[: chance.randint(1, 10)]) for lines in chance.sample(chatter, len(chatter) // 2)]
    faults = [lines for kind, lines in rows if kind == "network" and len(lines) <= 2]
    errors = {(text,) for rule in built_in().rules if _is_plain_error(rule) for text in rule.examples}
    consequences, harmless = (_rows(HERE / "examples" / f"{name}.tsv") for name in ("consequences", "harmless"))
    for number, (kind, lines) in enumerate([*rows, *rule_examples()]):
        before, after = [], []
        if chance.random() < 0.7:
            before, after = (text.split("\n") for text in chance.choice(FRAMES))
            earlier = chance.choice(chatter)[: chance.choice((0, 3, 10))]
            if tuple(lines) in errors:
                earlier += chance.choice(faults)
            elif kind in ("code", "other") and chance.random() < 0.2:
                retries = chance.choices(RETRIES, k=chance.choice((0, 1)))
                gap = chance.choices(chatter, k=chance.choice((1, 2, 4, 15)))
                earlier = [*chance.choice(faults), *retries, *chain(*([gap[0][:4]] if retries else gap)), *earlier]
            elif kind != "other" and chance.random() < 0.12:
                earlier = [*chance.choice(harmless), *chance.choice(chatter)[: chance.choice((1, 4, 10))], *earlier]
            at = before.index("{chatter}") if "{chatter}" in before else len(before)
            before[at : at + 1] = earlier
            if kind == "network" and chance.random() < 0.3:
                after = [*chance.choice(chatter)[: chance.choice((0, 0, 2, 6))], *chance.choice(consequences), *after]
            elif kind != "other" and chance.random() < 0.1:  # a script that tidies up before it fails
                after = [*chain(*chance.choices(chatter, k=chance.choice((1, 2, 5)))), *after]
        if kind != "other" and (frames := [frame for start, *frame in TOOL_FRAMES if lines[0].startswith(start)]):
            opening, closing = (text.split("\n") for text in chance.choice(frames))
            before, after = [*before, *opening], [*closing, *after]
        log = "\n".join([*before, *lines, *after]).encode()
        evidence = ((len(before) + 1, len(before) + len(lines) + len(after) * (kind == "other")),)
        yield Sample("written", str(number), f"written-{number}", log, VERDICT_OF_KIND[kind], kind, evidence)
