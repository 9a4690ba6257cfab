"""The fenced blocks in which a known issue names a failure: reading them, and writing them for `/ci-triage known`."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated, Self

from markdown_it import MarkdownIt
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, model_validator

from bot.classify.scan import custom
from bot.config import ConfigError, parse_yaml
from bot.job_names import ZERO_WIDTH_SPACE
from bot.judge import cause_line
from bot.model import CustomRule, Diagnosis, Finding, Verdict

FENCE = "ci-triage"
MAX_BLOCKS = 10
MAX_QUOTED = 160  # characters of a log's line that `known` turns into a pattern

ERROR_NAME = re.compile(r"^[\w.]*?([A-Z]\w*(?:Error|Exception))\b", re.ASCII)
ANY_ASSERTION = re.compile(r"Assert|Expectation")  # the kinds of error that every failed check has
QUOTED_VALUE = r"""(?<!\w)(?:'[^']*'|"[^"]*")"""
NO_MESSAGE = "(no message)"

# A value as people type it, which YAML would refuse (`*::test_x`, `Error: gone`) or cut short (`worker #3`).
UNQUOTED = re.compile(r"""^( *(?:test:|pattern:|jobs:|-) +)(?!['"|>#]|\[.*\](?: +#.*)?$)(\S.*?)(?: +# .*)?$""")
IN_OTHER_QUOTES = re.compile(r"^[`\u201c\u2018](.*)[`\u201d\u2019]$")
MAX_LINE = 2000

# A glob or a pattern needs some text besides these.
ANY_TEST = re.compile(r"tests?|specs?|src|lib|unit|should|py|[jt]sx?|go|java|cpp|com|org|[\W_]", re.IGNORECASE)
ANY_FAILURE = re.compile(
    r"\\.|\(\?\w+\)|\[[^\]]*\]|(?:assertion|type|value|key|name|index|attribute|import|runtime|syntax|reference)error"
    r"|cannot find symbol|was not declared|in this scope|undefined reference|is not defined|invalid syntax"
    r"|timed? ?out|exit(?:ed with)? (?:code|status)|killed|crash(?:ed)?|segmentation fault|panic(?:ked)?"
    r"|nullpointer|exception|errors?|fail(?:ed|ures?)?|fatal|warning|assert(?:ion)?|expected|tests?|[\W\d_]",
    re.IGNORECASE,
)


def _narrow_glob(glob: str) -> str:
    if len(ANY_TEST.sub("", glob)) < (3 if {"*", "?"} & set(glob) else 1):
        raise ValueError("the glob is too broad: it needs a part of a test's own name")
    return glob


def _narrow_pattern(pattern: str, block: ValidationInfo) -> str:
    """Beside a `test` it only narrows, and so may be as broad as it likes."""
    has_test, pattern = bool(block.data.get("test")), pattern.rstrip("\n")
    verdict, category = (Verdict.CODE, "other") if has_test else (Verdict.INFRASTRUCTURE, "runner")
    if problems := custom.problems(CustomRule("known issue", pattern, verdict, category, "")):
        raise ValueError(problems[0])
    if not has_test and any(len(ANY_FAILURE.sub("", part)) < 4 for part in _alternatives(pattern)):
        raise ValueError("the pattern is too broad: it needs words that only this failure prints")
    return pattern


def _alternatives(pattern: str) -> list[str]:
    """Those outside brackets, or within the one pair around the whole pattern."""
    plain = re.sub(r"\\.|\[[^\]]*\]", " ", pattern)
    outside = re.sub(r"\([^()]*\)", " ", plain)
    return (outside if ANY_FAILURE.sub("", outside) else plain).split("|")


class Block(BaseModel):
    """One fenced block of an issue. A failure must match all that it gives."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    test: Annotated[str, Field(max_length=1000), AfterValidator(_narrow_glob)] | None = None
    pattern: Annotated[str, AfterValidator(_narrow_pattern)] | None = None
    jobs: Annotated[tuple[str, ...], BeforeValidator(lambda jobs: [jobs] if isinstance(jobs, str) else jobs)] = ()
    retest: bool | None = None  # by default, where the repository keeps the merge check

    @model_validator(mode="after")
    def _names_a_failure(self) -> Self:
        if not (self.test or self.pattern):
            raise ValueError("the block needs a `test` or a `pattern`")
        return self


def parse_blocks(body: str) -> tuple[Block, ...]:
    """The blocks in an issue's body. Raises ConfigError, with the reason, if there is none or one is refused."""
    blocks = _blocks_or_refusal(body)
    if isinstance(blocks, str):
        raise ConfigError(blocks)
    return blocks


@lru_cache(maxsize=5000)  # which would not keep an exception
def _blocks_or_refusal(body: str) -> tuple[Block, ...] | str:
    tokens = MarkdownIt("commonmark").parse(body)
    texts = [token.content for token in tokens if token.type == "fence" and FENCE in token.info.lower().split()]
    if not 0 < len(texts) <= MAX_BLOCKS:
        return f"the issue needs from 1 to {MAX_BLOCKS} fenced blocks that are marked {FENCE}"
    try:
        return tuple(parse_yaml(Block, "\n".join(map(_as_yaml, text.split("\n")))) for text in texts)
    except ConfigError as error:
        return str(error)


def _as_yaml(typed: str) -> str:
    line = typed.replace("\u00a0", " ").replace(ZERO_WIDTH_SPACE, "").expandtabs().rstrip()
    found = UNQUOTED.match(line) if len(line) <= MAX_LINE else None
    return found[1] + _quoted(IN_OTHER_QUOTES.sub(r"\1", found[2])) if found else line


def failures_of(diagnosis: Diagnosis) -> Sequence[Finding | None]:
    """None stands for a job that stopped without a failed test or diagnostic."""
    return diagnosis.findings or [None]


def messages_of(diagnosis: Diagnosis, finding: Finding | None) -> list[str]:
    """What one failure said. The rest of the log is no part of it, so text that merely occurs there covers nothing."""
    line = cause_line(diagnosis) if len(diagnosis.findings) <= 1 else None
    message = finding.message if finding else None
    placed = f"{finding.path}: {message}" if finding and finding.path and message else None
    silence = NO_MESSAGE if finding and finding.test and not message else None
    return [text for text in (placed, message, line, silence) if text]


def blocks_for(diagnosis: Diagnosis, findings: Sequence[Finding] = ()) -> list[str]:
    """The text of blocks that name these of its findings, or else all of it. Empty if the log names no cause."""
    blocks = []
    for finding in findings or failures_of(diagnosis):
        if finding and finding.test:
            glob, pattern = finding.test.replace("*", "?"), _error_pattern(finding.message or NO_MESSAGE)
            blocks.append(f"test: {_quoted(glob)}\npattern: {_quoted(pattern)}")
        elif messages := messages_of(diagnosis, finding):
            blocks.append(f"pattern: {_quoted(_as_pattern(messages[0]))}")
    return list(dict.fromkeys(blocks))


def _error_pattern(message: str) -> str:
    """So that a change which breaks the test in another way is not covered."""
    kind = ERROR_NAME.match(message)
    if kind and not ANY_ASSERTION.search(kind[1]):
        return kind[1]
    check = message[kind.end() :].lstrip(": ") if kind else message  # a summary may leave the kind out
    parts = re.split(QUOTED_VALUE, check[:MAX_QUOTED].removesuffix("..."))
    if any(character.isalpha() for part in parts for character in part):
        return ".+".join(map(_as_pattern, parts))
    return _as_pattern(message)


def _as_pattern(message: str) -> str:
    """Its numbers, ids and masked secrets may differ next time."""
    line = message.strip().partition("\n")[0][:MAX_QUOTED].rstrip("\u2026")
    literals = re.split(r"\b(?:0x)?[0-9a-f]*\d[0-9a-f]*\b|\d+|\*{3}", line)
    return r"\S+".join(re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text) for text in literals)


def _quoted(text: str) -> str:
    """As a YAML string on one line, so that it can't end the fence."""
    if text.isprintable():
        return "'" + text.replace("'", "''") + "'"
    return '"' + text.encode("unicode_escape").decode().replace('"', '\\"') + '"'
