"""Runs the classifier in worker processes, so that a large log never stalls the event loop."""

import asyncio
import multiprocessing
import os
import shutil
import signal
import tempfile
import threading
from collections.abc import AsyncIterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import IO, Self

from bot.classify import classify
from bot.model import Clues, Diagnosis, Obstacle, RuleChoices

CHUNK_BYTES = 256 << 10


class ScanError(Exception):
    def __init__(self, obstacle: Obstacle) -> None:
        self.obstacle = obstacle


class Scanner:
    """Logs are spooled to disk first, so that a slow download holds no worker."""

    def __init__(self, workers: int, max_log_megabytes: int) -> None:
        self._workers = workers
        self._max_log_megabytes = max_log_megabytes
        self._spool = tempfile.mkdtemp(prefix="ci-triage-")
        self._pool = self._start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for worker in multiprocessing.active_children():
            worker.terminate()
        self._pool.shutdown()  # a pool that is still closing when Python exits prints a traceback
        shutil.rmtree(self._spool, ignore_errors=True)

    async def classify(self, log: AsyncIterator[bytes] | None, clues: Clues, choices: RuleChoices) -> Diagnosis:
        if log is None:
            return await self._run(None, clues, choices)
        try:
            async with self._spooled() as file:
                await self._save(log, file)
                return await self._run(Path(file.name), clues, choices)
        except OSError as error:
            raise ScanError(Obstacle("the bot could not store the log", retries=5)) from error

    @asynccontextmanager
    async def _spooled(self) -> AsyncIterator[IO[bytes]]:
        Path(self._spool).mkdir(mode=0o700, exist_ok=True)  # cleaners of temporary folders remove idle ones
        with tempfile.NamedTemporaryFile(dir=self._spool) as file:
            yield file
            await asyncio.to_thread(file.close)  # deleting a large file is slow

    async def _save(self, log: AsyncIterator[bytes], file: IO[bytes]) -> None:
        async for chunk in log:
            if file.tell() + len(chunk) > self._max_log_megabytes << 20:
                raise ScanError(Obstacle(f"the log is larger than {self._max_log_megabytes:,} MB"))
            await asyncio.to_thread(file.write, chunk)
        file.flush()

    async def _run(self, path: Path | None, clues: Clues, choices: RuleChoices) -> Diagnosis:
        for _ in range(2):  # a worker's death also fails the scans that did not cause it
            pool = self._pool
            try:
                return await _result(pool.submit(_classify_file, path, clues, choices))
            except BrokenProcessPool:
                if pool is self._pool:
                    self._pool = self._start()
        raise ScanError(Obstacle("the scan of its log crashed", retries=2))

    def _start(self) -> ProcessPoolExecutor:
        context = multiprocessing.get_context("spawn")
        pool = ProcessPoolExecutor(self._workers, context, _bind_to_parent, (self._spool,))
        pool.submit(classify, [b"error\n"])  # loads the rules before the first failure needs them
        return pool


async def _result(submitted: Future[Diagnosis]) -> Diagnosis:
    """Never cancels the scan: a pool that breaks while it holds a cancelled one leaves the others waiting for ever."""
    scan = asyncio.wrap_future(submitted)
    scan.add_done_callback(asyncio.Future.exception)  # so that an error that nobody waits for is not logged
    await asyncio.wait([scan])
    return scan.result()


def _classify_file(path: Path | None, clues: Clues, choices: RuleChoices) -> Diagnosis:
    if path is None:
        return classify(None, clues, choices)
    with path.open("rb") as file:
        return classify(iter(partial(file.read, CHUNK_BYTES), b""), clues, choices)


def _bind_to_parent(spool: str) -> None:
    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
        shutil.rmtree(spool, ignore_errors=True)
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.nice(5)  # replies to webhooks come first
    threading.Thread(target=follow_parent, daemon=True).start()
