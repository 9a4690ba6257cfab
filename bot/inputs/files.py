"""Opens saved logs: plain, UTF-16, packed, as Jenkins's page, or as `gh run view --log` prints them."""

import codecs
import io
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain, groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

from bot.classify.scan.transcript import blocks
from bot.inputs.archives import Stream, Unpacker, UnreadableError

_CHUNK_SIZE = 256 * 1024
_CONTROL_BYTES = bytes([*range(7), *range(14, 27), *range(28, 32)])
# Each step begins with a byte-order mark, which PowerShell saves as three letters of its own code page.
_GH_MARK = rb"[\x80-\xff]{0,9}"
_GH_LINE = re.compile(rb"[^\t\n]+\t[^\t\n]+\t%b\d{4}-\d\d-\d\dT" % _GH_MARK)
_GH_JOB = re.compile(rb"([^\t\n]{1,500})\t[^\t\n]{1,500}\t")
_JENKINS_MARKUP = re.compile(
    rb"""<(?:span class=["'](?:timestamp|pipeline-new-node)|pre[^<>]{1,99}console-output)["']"""
)
_TAG = re.compile(rb"<(script|style)\b[^<>]*>[^<\n]*</\1>|</?(?:span|[abiu]|pre|div|body|html)(?:\s[^<>\n]*)?>")

SavedLog = tuple[str | None, Iterator[bytes]]


def files_in(path: str) -> list[str]:
    """The path itself or, for a folder, the files under it that are not hidden."""
    folder = Path(path)
    if path == "-" or not folder.is_dir():
        return [path]
    found = (file for file in folder.rglob("*") if not any(part[0] == "." for part in file.relative_to(folder).parts))
    return sorted(str(file) for file in found if file.is_file())


def saved_logs(path: str | Path) -> Iterator[SavedLog]:
    """Each job's name, if the file gives one, and its log in UTF-8. Read each log before asking for the next.

    `-` is standard input. Both the jobs and their chunks can raise UnreadableError.
    """
    with _explained(), ExitStack() as stack:
        source: Any = sys.stdin.buffer if path == "-" else stack.enter_context(Path(path).open("rb"))
        for name, parts in Unpacker().members(io.BufferedReader(source)):
            chunks = _as_printed(_joined(parts))
            yield from _jobs(chunks) if name is None else [(name, chunks)]


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UnreadableError(error.strerror or str(error)) from error


def _joined(parts: Iterator[Stream]) -> Iterator[bytes]:
    chunk = b"\n"
    for part in parts:
        if not chunk.endswith(b"\n"):
            yield b"\n"
        for chunk in _text(part):
            yield chunk


def _text(stream: Stream) -> Iterator[bytes]:
    with _explained():
        head = stream.read(_CHUNK_SIZE)
        chunks: Iterator[bytes] = chain([head], iter(partial(stream.read, _CHUNK_SIZE), b""))
        if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            chunks = map(str.encode, codecs.iterdecode(chunks, "utf-16", "ignore"))
        for index, chunk in enumerate(chunks):
            if index == 0 and _is_binary(chunk[:8192]):
                raise UnreadableError("is a binary file, not a log in UTF-8 or in UTF-16 with a byte-order mark")
            yield chunk


def _is_binary(sample: bytes) -> bool:
    controls = len(sample) - len(sample.translate(None, _CONTROL_BYTES))
    return (
        controls > max(len(sample) // 20, 8) or (controls > 2 and controls * 4 > len(sample)) or sample[:5] == b"%PDF-"
    )


def _jobs(chunks: Iterator[bytes]) -> Iterator[SavedLog]:
    head = next(chunks, b"")
    if not _GH_LINE.match(head):
        yield None, chain([head], chunks)
        return
    for job, pieces in groupby(_gh_pieces(chain([head.removeprefix(codecs.BOM_UTF8)], chunks)), itemgetter(0)):
        yield job.decode(errors="replace"), map(itemgetter(1), pieces)


def _gh_pieces(chunks: Iterable[bytes]) -> Iterator[tuple[bytes, bytes]]:
    """Runs of one job's lines without their job and step columns. Blank lines keep the file's own line numbers."""
    job, lines = b"", 0
    for block in blocks(chunks):
        while block:
            if (columns := _GH_JOB.match(block)) and columns[1] != job:
                job = columns[1]
                yield from ((job, b"\n" * min(lines - done, _CHUNK_SIZE)) for done in range(0, lines, _CHUNK_SIZE))
            name = re.escape(job)
            other = re.search(rb"\n(?!%b\t)[^\t\n]{1,500}\t[^\t\n]{1,500}\t%b\d{4}-" % (name, _GH_MARK), block)
            end = other.start() + 1 if other else len(block)
            piece, block = block[:end], block[end:]
            lines += piece.count(b"\n")
            yield job, re.sub(rb"\n%b\t[^\t\n]*\t(?:%b(?=\d{4}-))?" % (name, _GH_MARK), b"\n", b"\n" + piece)[1:]


def _is_jenkins_html(head: bytes) -> bool:
    """The page, or a part of it whose first lines have its markup. A log may print such markup further down."""
    return bool(_JENKINS_MARKUP.search(head if head.lstrip(codecs.BOM_UTF8 + b" \r\n")[:1] == b"<" else head[:2000]))


def _as_printed(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Undoes what a web page does to a log: markup, and no-break spaces."""
    head = next(chunks, b"")
    chunks = chain([head], chunks)
    if _is_jenkins_html(head):
        from html import unescape

        chunks = (unescape(_TAG.sub(b"", block).decode(errors="ignore")).encode() for block in blocks(chunks))
    yield from (chunk.replace(b"\xc2\xa0", b" ") if b"\xa0" in chunk else chunk for chunk in chunks)
