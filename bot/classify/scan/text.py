"""Takes away what terminals and CI systems add to a program's own words."""

import re
from functools import lru_cache

from bot.classify.redact import redact

SHOWN_LENGTH = 500
ALWAYS_SHOWN = 400  # a match that starts before this offset is in the start of a long line
_REREAD = 512  # lines: a failure's output is read several times, and stacks repeat their frames

_ESCAPES = re.compile(
    rb"\x1b(?:\[(?:8mha:[^\x1b\n]*\x1b\[0m|[0-?]*+[ -/]*+[@-~])"
    rb"|[\]_][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-9A-Z]|[=>78M])"
)
_CARET_ESCAPES = re.compile(rb"\^\[\[[0-9;]*[mK]")  # as `gh` and `cat -v` print them
_STAMP = re.compile(
    r"""[\ufeff\x00-\x08]*
    (?: \d{4}-\d\d-\d\dT[\d:.]{8,18}(?:Z|[+-]\d\d:?\d\d)(?:[ ]\d\d[OE][ +]|\s|$)           # Actions, Azure, GitLab
      | (?:\d+\s)?[A-Z][a-z]{2},\s\d\d?\s[A-Z][a-z]{2}\s\d{4}\s[\d:]{8}\sGMT\s?             # the Actions page
    )?
    (?: \[(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d[.\d]*Z?\](?::?\s)?
      | \(\d\d:\d\d:\d\d\)[ ]
      | (?:[IW]\d{4}[ ]|\d{4}-\d\d-\d\d[ ])?\d\d:\d\d:\d\d(?:\.\d+\]?)?                     # Jenkins's page, which
        (?:\s(?:\d\d:\d\d:\d\d\.\d{3}\s)?(?:\[[\d-]{10}T[\d:.]+Z\])?[ \xa0]?|$)             # may show several
    )?
    (?:(?:travis_(?:fold|time)|section_(?:start|end)):\S*)?""",
    re.VERBOSE,
)
# What build tools put before the lines of the programs that they run.
_RELAY = re.compile(
    r"""\s*(?:(?:
        \#\#\[error\] | │[ ]                                          # Actions and Azure; a frame
      | \#\#\[(?:start|end)-action[ ].*                               # a step's name is no program's output
      | \#\d+[ ]\d+\.\d+[ ] | \d+\.\d{3}[ ]                           # BuildKit
      | (?=[\w.-]++[ ]++\|)[\w.-]+[-_]\d+[ ]+\|[ ]                    # Compose
      | \d+[ ](?=\[[A-Z]+\][ ])                                       # Maven with its timer
      | Error:[ ](?=\S+\.\w+[:(]\d|The[ ](?:run|job|build|action)[ ])  # Actions, as copied from its page
      | \[\d\][ ] | Step[ ]\#\d+(?:[ ]-[ ]"[^"]*")?:[ ] | ➤[ ]YN\d+:[ ] # concurrently; Cloud Build; Yarn
      | \(\w+[ ]pid=\d+\)[ ] | \[rank\d+\]:[ ] | [a-z][\w.+-]++>[ ]    # Ray; torchrun; Nix
      | [\w-]++/[\w/-]++[ ](?:build|test|lint|typecheck)[\w:-]*:[ ]   # pnpm
      | npm[ ](?:ERR!|error)[ ]+(?=\w*Error:[ ]|at[ ]\S+[ ]\(|\S+:\d+:)      # what npm relays of a script
      | \S+@npm:\S+[ ]STD(?:OUT|ERR)[ ] | [EW ]?:\s+\[Step[ ]\d+/\d+\][ ]  # Yarn; TeamCity
      | \d+> | \d+:[ ](?=[ ]*[\[A-Z/])                                # MSBuild; CTest
      | [@\w/-]++:[a-z][\w:-]*:[ ](?=.)(?<!error:[ ])(?<!\d:[ ])      # Turborepo
      | \[(?:INFO|exec|javac?|junit|echo|Test[ ]\w+|[a-z]+-[\w-]+)\][ ] # Maven, Ant; a parallel branch
    )\s*)*+""",
    re.VERBOSE,
)
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u2028-\u202e\u2066-\u2069\ufeff]")
_MARKUP = re.compile(r"^##\[(?:error|warning|group|endgroup|section|command)\]")


def without_escapes(block: bytes) -> bytes:
    if b"\x1b" in block:
        block = _ESCAPES.sub(b"", block)
    return _CARET_ESCAPES.sub(b"", block) if b"^" in block else block


@lru_cache(maxsize=_REREAD)
def unstamped(raw: bytes) -> str:
    """A line without its timestamp and stray bytes."""
    text = raw.decode(errors="ignore")
    return text[_STAMP.match(text).end() :].rstrip()  # type: ignore[union-attr]


def pasted(line: str) -> str:
    """The same for a line that did not come through the scan."""
    return unstamped(without_escapes(line.encode(errors="replace")))


@lru_cache(maxsize=_REREAD)
def bare(text: str) -> str:
    """An unstamped line as its program wrote it, less the indentation. This is what rules match."""
    return text[_RELAY.match(text).end() :]  # type: ignore[union-attr]


def shown(text: str, keep: int = 0) -> str:
    """A line that is fit to quote. Of a long one, that is its start and the part around the offset `keep`."""
    whole = _safe(text)
    if len(whole) <= SHOWN_LENGTH:
        return whole
    keep = min(keep, len(whole))
    if keep < ALWAYS_SHOWN:
        return whole[: SHOWN_LENGTH - 1] + "…"
    rest = whole[keep - 200 :]
    return whole[:147] + " … " + (rest if len(rest) <= 350 else rest[:349] + "…")


@lru_cache(maxsize=256)  # a log repeats its paths and messages
def _safe(text: str) -> str:
    text = _MARKUP.sub("", text)
    return redact(text if text.isprintable() else _UNPRINTABLE.sub("", text))
