"""Text that a person took out of the comment. Only its digests are kept, and they keep it from being shown again."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, replace
from hashlib import blake2b
from itertools import chain, dropwhile, pairwise
from typing import TypeVar

from bot.model import Diagnosis, Finding, Line, Location, Name

PLACEHOLDER = "[removed]"
WORD = re.compile(r"""[^\s"'`=:,;()<>\[\]{}@/\\…\xd7]+""")
CODE_SPAN = re.compile(r"(?P<link>\[)?(?<![\\`])(?P<fence>`++)(?P<text>.+?)(?<!`)(?P=fence)(?!`)")
OWN_COMMAND = re.compile(r"/\u200b?(?:retest|ci-triage)\b")
LINK_TARGET = re.compile(r"\]\(http[^\s)]*\)")
FOLDERS = re.compile(r"(?<![^\s\"'(\[=])[^\s\"'(\[=]*[/\\]")  # which the comment may have left out
SHORTEST_PHRASE, LONGEST_PHRASE = 4, 12  # in words
MAX_DIGESTS = 5000  # from one edit
# These are hidden in the whole repository. Any other word could be an everyday one there, so it is hidden
# only after the word that it followed.
MAY_BE_SECRET = re.compile(r"(?=.*[A-Za-z])(?=.*[\d!#$%^&*+?~]).{7,}|.{32,}")  # if it was picked out of its line
# Where nobody pointed at it, it must be unlike any name in a program, such as `TestS3Upload` or `Gear$1#turn`.
LOOKS_SECRET = re.compile(
    r"""(?=.*[A-Za-z])(?=.*\d)(?=.*[!^&?~]\w)[^._-]{8,}       # a password's mix of characters
      | (?!.*(?:[A-Z][a-z]{3}|[a-z]{5}))(?:[A-Za-z]*\d+[A-Za-z]+){3,}\d*  # letters and digits that spell no word
      | [0-9a-f-]{32,}""",
    re.VERBOSE,
)
Text = TypeVar("Text", str, str | None)


@dataclass(frozen=True, slots=True)
class Removal:
    in_pull: frozenset[str] = frozenset()
    in_repository: frozenset[str] = frozenset()


def find_removal(before: str, after: str) -> Removal:
    """`after` is empty for a deleted comment. Only strangers' text counts, which is always shown as code."""
    old_lines, new_lines = (Counter(map(str.strip, text.split("\n"))) for text in (before, after))
    written = [_words(line) for line in sorted(new_lines - old_lines)]
    written_text, written_words = "\n".join(f" {' '.join(words)} " for words in written), list(map(set, written))
    hidden, secrets = set[str](), set[str]()
    for line, spans in _quoting_lines(before):
        if new_lines[line] >= old_lines[line]:
            continue
        own = set(_words(line))
        kept = max((own & words for words in written_words), key=len, default=set[str]())
        is_edited = 2 * len(kept) >= len(own)
        for text, is_link in spans:
            quoted = _words(text)
            if not quoted or OWN_COMMAND.match(text) or f" {' '.join(quoted)} " in written_text:
                continue
            gone = [word for word in quoted if word not in kept]
            is_picked_out = is_edited and (is_link or 0 < len(gone) <= max(1, len(quoted) // 2))
            if is_picked_out:
                hidden.update(gone)
                secrets.update(filter(MAY_BE_SECRET.fullmatch, gone))
                secrets.update(f"after {last} {word}" for last, word in pairwise(quoted) if word in gone and word[5:])
            elif not is_link:  # a job's name or a file's stays
                secrets.update(filter(LOOKS_SECRET.fullmatch, gone))
            is_cut = text.endswith("…")  # so its last word is not whole
            if not is_link and (not is_picked_out or (is_cut and quoted[-1] in gone)):
                whole = text.removesuffix("…").removesuffix(quoted[-1]) if is_cut else text
                hidden.update(_phrase_keys(whole) or gone)
    in_repository = frozenset(map(_digest, sorted(secrets)[:MAX_DIGESTS]))
    return Removal(frozenset(map(_digest, sorted(hidden)[:MAX_DIGESTS])) - in_repository, in_repository)


def without_removed(text: Text, digests: Set[str]) -> Text:
    if not (text and digests):
        return text
    lines = text.split("\n")
    return "\n".join(PLACEHOLDER if _has_phrase(line, digests) else _without_words(line, digests) for line in lines)


def clean_comment(comment: str, digests: Set[str]) -> str:
    """For the words that come from elsewhere than a diagnosis, as in a job's name or a note."""
    return CODE_SPAN.sub(lambda span: _without_words(span[0], digests), comment) if digests else comment


def clean_finding(finding: Finding, digests: Set[str]) -> Finding:
    test, message = (without_removed(text, digests) for text in (finding.test, finding.message))
    path, origin = unless_removed(finding.path, digests), _clean_location(finding.origin, digests)
    return replace(finding, test=test, message=message, path=path, origin=origin)


def clean_diagnosis(diagnosis: Diagnosis, digests: Set[str]) -> Diagnosis:
    if not digests:
        return diagnosis
    excerpt, findings = _clean_together(diagnosis.excerpt, diagnosis.findings, digests)
    opinion = diagnosis.opinion
    return replace(
        diagnosis,
        excerpt=tuple(excerpt),
        # Numbered, or they would count as one test.
        findings=tuple(
            replace(each, test=f"{PLACEHOLDER} {number}") if each.test == PLACEHOLDER else each
            for number, each in enumerate(findings, 1)
        ),
        flaky_tests=tuple(without_removed(test, digests) for test in diagnosis.flaky_tests),
        location=_clean_location(diagnosis.location, digests),
        host=unless_removed(diagnosis.host, digests),
        running=without_removed(diagnosis.running, digests),
        why_unfinished=diagnosis.why_unfinished
        and tuple(_clean_name(part, digests) for part in diagnosis.why_unfinished),
        opinion=opinion and replace(opinion, reason=without_removed(opinion.reason, digests)),
    )


def has_removed_text(diagnosis: Diagnosis) -> bool:
    in_findings = (text for finding in diagnosis.findings for text in (finding.test, finding.message))
    return any(PLACEHOLDER in (text or "") for text in chain((row.text for row in diagnosis.excerpt), in_findings))


def unless_removed(name: str | None, digests: Set[str]) -> str | None:
    """For a machine or a file, which a placeholder would make equal to others."""
    return name if without_removed(name, digests) == name else None


def _clean_together(
    excerpt: Sequence[Line], findings: Sequence[Finding], digests: Set[str]
) -> tuple[list[Line], list[Finding]]:
    """A message is a part of one line, or is joined from several, so neither need hold the other's phrase."""
    removed_lines = [_bare(row.text) for row in excerpt if _has_phrase(row.text, digests)]
    pairs, kept = set[tuple[str, str]](), []
    for finding in findings:
        message, cleaned = finding.message or "", clean_finding(finding, digests)
        if cleaned.message == PLACEHOLDER:
            pairs.update(pairwise(_words(message)))
        is_part = message and any(_bare(message) in line for line in removed_lines)
        kept.append(replace(cleaned, message=PLACEHOLDER) if is_part else cleaned)
    texts = (row.text if pairs.isdisjoint(pairwise(_words(row.text))) else PLACEHOLDER for row in excerpt)
    return [Line(row.line, without_removed(text, digests)) for row, text in zip(excerpt, texts, strict=True)], kept


def _bare(text: str) -> str:
    return f" {' '.join(_words(FOLDERS.sub('', text)))} "


def _clean_name(part: str | Name, digests: Set[str]) -> str | Name:
    return replace(part, text=without_removed(part.text, digests)) if isinstance(part, Name) else part


def _clean_location(location: Location | None, digests: Set[str]) -> Location | None:
    return location if location and unless_removed(location.path, digests) else None


def _without_words(text: str, digests: Set[str]) -> str:
    last = ""

    def clean(found: re.Match[str]) -> str:
        nonlocal last
        word = found[0].replace("\u200b", "").strip(".")
        keys, last = (word, f"after {last} {word}"), word if word.strip("-*") else last
        return found[0] if digests.isdisjoint(map(_digest, keys)) else PLACEHOLDER

    return WORD.sub(clean, text)


def _phrase_keys(text: str) -> list[str]:
    """What a line is known by, wherever it stands in a longer one: its first word, and the words from there on."""
    exact, steady = _readings(text)
    phrase = (steady if len(steady) >= SHORTEST_PHRASE else exact)[:LONGEST_PHRASE]
    return [f"from {phrase[0]}", f"phrase {' '.join(phrase)}"] if phrase else []


def _has_phrase(line: str, digests: Set[str]) -> bool:
    """A single word counts only where it is the whole line."""
    return any(
        _digest(f"phrase {' '.join(words[start:end])}") in digests
        for words in _readings(line)
        for start, word in enumerate(words)
        if _digest(f"from {word}") in digests
        for end in range(start + min(2, len(words)), min(start + LONGEST_PHRASE, len(words)) + 1)
    )


def _readings(text: str) -> tuple[list[str], list[str]]:
    """Its words after any time or count; and only those without digits, which are the same in each run."""
    words = _words(FOLDERS.sub("", text))
    steady = [word for word in words if not any(map(str.isdigit, word))]
    return list(dropwhile(lambda word: word[0].isdigit(), words)), steady


def _quoting_lines(comment: str) -> Iterator[tuple[str, list[tuple[str, bool]]]]:
    """Each line with its code spans, and whether each is a link's name. A line of a code block is one span."""
    fence = None
    for line in map(str.strip, comment.split("\n")):
        if line == fence or (not fence and re.fullmatch("`{3,}", line)):
            fence = None if fence else line
        elif fence:
            yield line, [(line, False)]
        elif spans := [(span["text"].strip(), bool(span["link"])) for span in CODE_SPAN.finditer(line)]:
            yield line, spans


def _words(text: str) -> list[str]:
    text = LINK_TARGET.sub("", text).replace("\u200b", "").replace(PLACEHOLDER, "")
    return [word for found in WORD.findall(text) if (word := found.strip(".")).strip("-*")]


def _digest(text: str) -> str:
    return blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()
