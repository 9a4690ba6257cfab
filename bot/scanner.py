"""Runs the classifier in worker processes, so that a large log never stalls the event loop or a small log."""

import asyncio
import multiprocessing
import os
import shutil
import signal
import sys
import tempfile
import threading
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import AbstractContextManager, asynccontextmanager
from functools import partial
from pathlib import Path
from typing import IO, TypeVar

from bot.classify import classify
from bot.model import Clues, Context, Diagnosis, Obstacle, RuleChoices

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

CHUNK_BYTES = 256 << 10
SMALL_BYTES = 2 << 20
T = TypeVar("T")

SavedLog = bytes | Path  # a small log itself, or the file in which a large one is packed


class ScanError(Exception):
    def __init__(self, obstacle: Obstacle) -> None:
        self.obstacle = obstacle


class Scanner(AbstractContextManager["Scanner"]):
    def __init__(self, workers: int, max_log_megabytes: int) -> None:
        """With no workers it scans in a thread, which starts sooner."""
        self._workers = workers
        self._max_log_megabytes = max_log_megabytes
        self._spool = tempfile.mkdtemp(prefix="ci-triage-")
        self._large_scans = asyncio.Semaphore(max(1, workers - 1))  # one worker stays free for small logs
        self._queued_by_owner = defaultdict[int, asyncio.Semaphore](lambda: asyncio.Semaphore(max(1, workers - 1)))
        self._pool = self._start()

    def __exit__(self, *_: object) -> None:
        for worker in multiprocessing.active_children() if self._workers else ():
            worker.terminate()
        self._pool.shutdown()  # a pool that is still closing when Python exits prints a traceback
        shutil.rmtree(self._spool, ignore_errors=True)

    @asynccontextmanager
    async def saved(self, log: AsyncIterator[bytes]) -> AsyncIterator[SavedLog]:
        """A log is saved first, so that a slow download holds no worker and it can be scanned twice."""
        head = bytearray()
        async for chunk in log:
            head += chunk
            self._check_size(len(head))
            if len(head) > SMALL_BYTES:
                break
        else:
            yield bytes(head)
            return
        try:
            Path(self._spool).mkdir(mode=0o700, exist_ok=True)  # cleaners of temporary folders remove idle ones
            with tempfile.NamedTemporaryFile(dir=self._spool) as file:
                await self._pack(head, log, file)
                yield Path(file.name)
        except OSError as error:
            raise ScanError(Obstacle("the bot could not store the log", retries=5)) from error

    async def classify(
        self, log: SavedLog | None, clues: Clues, choices: RuleChoices, context: Context, owner: int = 0
    ) -> Diagnosis:
        """The large logs of different owners take turns."""
        scan = partial(_classify, log, clues, choices, context)
        if not isinstance(log, Path):
            return await self.run(scan)
        async with self._queued_by_owner[owner], self._large_scans:
            return await self.run(scan)

    async def run(self, work: Callable[[], T]) -> T:
        for _ in range(2):  # a worker's death also fails the scans that did not cause it
            pool = self._pool
            try:
                return await _result(pool.submit(work))
            except BrokenProcessPool:
                if pool is self._pool:
                    self._pool = self._start()
        raise ScanError(Obstacle("the scan of its log crashed", retries=2))

    async def _pack(self, pending: bytearray, log: AsyncIterator[bytes], file: IO[bytes]) -> None:
        """Packed, since the database's commits would wait while the system wrote a whole log to the disk."""
        with zstd.ZstdFile(file, "w", level=1) as packed:
            async for chunk in log:
                pending += chunk
                self._check_size(packed.tell() + len(pending))
                if len(pending) > SMALL_BYTES:
                    await asyncio.to_thread(packed.write, pending)
                    pending = bytearray()
            await asyncio.to_thread(packed.write, pending)
        file.flush()

    def _check_size(self, size: int) -> None:
        if size > self._max_log_megabytes << 20:
            raise ScanError(Obstacle(f"the log is larger than {self._max_log_megabytes:,} MB"))

    def _start(self) -> Executor:
        spawn, workers = multiprocessing.get_context("spawn"), self._workers
        pool = (
            ProcessPoolExecutor(workers, spawn, _bind_to_parent, (self._spool,)) if workers else ThreadPoolExecutor(1)
        )
        for _ in range(min(workers, 2) or 1):
            pool.submit(classify, [b"error\n"])  # loads the rules before the first failure needs them
        return pool


async def _result(submitted: Future[T]) -> T:
    """Never cancels the scan: a pool that breaks while it holds a cancelled one leaves the others waiting for ever."""
    scan = asyncio.wrap_future(submitted)
    scan.add_done_callback(asyncio.Future.exception)  # so that an error that nobody waits for is not logged
    await asyncio.wait([scan])
    return scan.result()


def _classify(log: SavedLog | None, clues: Clues, choices: RuleChoices, context: Context) -> Diagnosis:
    if not isinstance(log, Path):
        return classify(None if log is None else [log], clues, choices, context)
    with zstd.open(log) as file:
        return classify(iter(partial(file.read, CHUNK_BYTES), b""), clues, choices, context)


def _bind_to_parent(spool: str) -> None:
    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
        shutil.rmtree(spool, ignore_errors=True)
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.nice(5)  # replies to webhooks come first
    threading.Thread(target=follow_parent, daemon=True).start()
