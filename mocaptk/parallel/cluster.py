"""A Dask cluster as a pool. Its workers need this version of mocaptk, and our file system."""

import asyncio
import logging
import os
import pickle
import re
import socket
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from importlib import metadata
from pathlib import Path
from typing import Any, TypeVar

from distributed import Client, KilledWorker, Security
from distributed.client import ClosedClientError
from distributed.comm import connect
from distributed.utils import silence_logging_cmgr

from mocaptk import progress
from mocaptk.errors import MocaptkError, UsageError
from mocaptk.parallel.workers import Pool
from mocaptk.store.parts import write_mark

_Result = TypeVar("_Result")

_ADDRESS = re.compile(r"((tcp|tls)://)?([\w.-]+|\[[\w:.%]+\]):\d{1,5}|inproc://\S+")
_CONNECT_SECONDS = 5
_VACANT_SECONDS = 30
"""How long to wait for a cluster that has no worker, as when they are starting."""
_POLL_SECONDS = 0.5
_AGAIN = "then run the same command again. What was saved before is intact."


@contextmanager
def connected(address: str, store: Path) -> Iterator["Cluster"]:
    if not (isinstance(address, str) and _ADDRESS.fullmatch(address)):
        raise UsageError(
            f"{address!r} is not a scheduler's address. Write it as `dask scheduler` prints it: "
            "tcp://HOST:PORT."
        )
    with silence_logging_cmgr(logging.CRITICAL):  # Dask logs tracebacks of what it also raises
        try:
            with ThreadPoolExecutor() as aside:  # a notebook's own thread has a loop already
                aside.submit(asyncio.run, _greet(address)).result()
            client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except Exception as error:  # of any kind, if what answers is some other server
            cause = f" ({error})" if str(error) else f" within {_CONNECT_SECONDS} s"
            raise MocaptkError(
                f"{address}: no Dask scheduler answered{cause}. Check the address, whose port is "
                "not the dashboard's, or start one with `dask scheduler`."
            ) from None
        try:
            yield Cluster(client, address, store)
        finally:
            with suppress(OSError):
                client.close()


async def _greet(address: str) -> None:
    """A client would wait for ever on a server that accepts it and says nothing."""
    async with asyncio.timeout(_CONNECT_SECONDS):
        await (await connect(address, **Security().get_connection_args("client"))).close()


@dataclass
class Cluster(Pool):
    client: Any
    address: str
    store: Path

    def depth(self) -> int:
        """Asked anew each time, so that workers that join later get work."""
        with self._explained():
            return 2 * self._threads()

    def submit(
        self, task: Callable[[], _Result], reads: Sequence[Path], stop: threading.Event
    ) -> Callable[[], _Result]:
        sizes = {str(self._mark): (str(self.store.absolute()), self._mark.stat().st_size)}
        for path in reads:
            with suppress(OSError):  # a file that we cannot see either is the task's to refuse
                sizes[str(path)] = str(path), path.stat().st_size
        with self._explained():
            guarded = _guarded(pickle.dumps(task), metadata.version("mocaptk"), sizes)
            future = self.client.submit(guarded, pure=False)
        return partial(self._result, future, reads, stop)

    @cached_property
    def _mark(self) -> Path:
        return write_mark(self.store.absolute())

    def _threads(self) -> int:
        return sum(self.client.nthreads().values())

    def _result(self, future: Any, reads: Sequence[Path], stop: threading.Event) -> Any:
        try:
            with self._explained():
                self._wait(future, stop)
                answer = future.result()
        except KilledWorker as error:
            files = f" (the files from {reads[0]} to {reads[-1]})" if reads else ""
            raise MocaptkError(
                f"{self.address}: every worker that took one task{files} died, the last at "
                f"{error.last_worker.address}, perhaps for lack of memory. See its log, or give "
                f"the workers a higher --memory-limit or fewer --nthreads, {_AGAIN}"
            ) from None
        if isinstance(answer, str):
            raise MocaptkError(f"{self.address}: {answer}, {_AGAIN}")
        return pickle.loads(answer)

    def _wait(self, future: Any, stop: threading.Event) -> None:
        vacant_since = None
        while True:
            with suppress(TimeoutError):
                future.exception(_POLL_SECONDS)
                return
            if self._threads():
                vacant_since = None
            elif stop.is_set():
                raise KeyboardInterrupt
            elif vacant_since is None:
                vacant_since = time.monotonic()
                progress.say(f"Waiting up to {_VACANT_SECONDS} s for a worker at {self.address}.")
            elif time.monotonic() - vacant_since > _VACANT_SECONDS:
                raise MocaptkError(
                    f"{self.address}: the cluster has no workers: none joined, or all have died. "
                    f"Start some with `dask worker {self.address}`, {_AGAIN}"
                )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, CancelledError, ClosedClientError):
            raise MocaptkError(
                f"{self.address}: the scheduler was lost or restarted. See its log and start it "
                f"anew, {_AGAIN}"
            ) from None


def _guarded(
    task: bytes, version: str, sizes: dict[str, tuple[str, int]]
) -> Callable[[], str | bytes]:
    """Wrap a pickled task. The wrapper returns the pickled result, or why its worker is unfit.

    `sizes` has the files that it must see, each with a name for users and its bytes. A nested
    function travels by value, and this one uses nothing of ours, so it runs where mocaptk is not
    installed. It runs with every task, since a worker may join at any time.
    """

    def mocaptk_task() -> str | bytes:
        worker = f"the worker on {socket.gethostname()} (process {os.getpid()})"
        install = f"Install mocaptk {version} for every worker and restart them"
        try:
            if (theirs := metadata.version("mocaptk")) != version:
                return f"{worker} has mocaptk {theirs}. {install}"
            work = pickle.loads(task)
        except (ImportError, AttributeError) as error:
            return f"{worker} cannot import mocaptk ({error}). {install}"
        for path, (name, size) in sizes.items():
            if not (os.access(path, os.R_OK) and Path(path).stat().st_size == size):
                return (
                    f"{worker} cannot read {name}, or sees another copy. Put the files and the "
                    "store on a shared file system, at the same paths for every worker"
                )
        return pickle.dumps(work())  # Dask would misalign arrays, which changes how sums round

    return mocaptk_task
