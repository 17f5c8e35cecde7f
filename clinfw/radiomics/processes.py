"""Runs the imaging libraries in processes of their own.

A crash in their C code then costs one case, and the global settings that they change are not the caller's.
"""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from typing import Any, TypeVar

from clinfw.radiomics.cases import Case
from clinfw.radiomics.task import Done

# Sums that are split among threads would make results depend on the machine.
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"), "1"
)
CRASHED = "its process crashed. If memory ran out, use fewer jobs."

T = TypeVar("T")


class Workers:
    """Each job has a pool of one process, because a crash fails everything in its pool."""

    def __init__(self) -> None:
        self._idle: list[Any] = []
        self._running: dict[Future[Any], Any] = {}

    def call(self, function: Callable[[], T]) -> T:
        """Run the function in a process that goes on to do cases, so that its imports are not wasted."""
        future = self._submit(function)
        result = future.result()
        self._idle.append(self._running.pop(future))
        return result

    def each_done(self, work: Callable[[Case], Done], cases: Sequence[Case], jobs: int) -> Iterator[tuple[Case, Done]]:
        """The cases as they finish."""
        waiting = list(reversed(cases))
        begun: dict[Future[Done], Case] = {}
        while waiting or begun:
            while waiting and len(begun) < jobs:
                case = waiting.pop()
                begun[self._submit(work, case)] = case
            for future in wait(begun, return_when=FIRST_COMPLETED).done:
                case, pool = begun.pop(future), self._running.pop(future)
                if isinstance(future.exception(), BrokenExecutor):
                    pool.shutdown()
                    yield case, Done(failure=CRASHED)
                else:
                    self._idle.append(pool)
                    yield case, future.result()

    def close(self) -> None:
        for pool in self._running.values():
            pool.shutdown(kill_workers=True)
        for pool in self._idle:
            pool.shutdown()

    def _submit(self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        pool = self._idle.pop() if self._idle else _pool()
        future = pool.submit(function, *arguments)
        self._running[future] = pool
        return future


def _pool() -> Any:
    # loky starts a new interpreter, as "spawn" does, but does not run the caller's script again in it.
    from joblib.externals.loky import ProcessPoolExecutor

    return ProcessPoolExecutor(1, initializer=_follow, initargs=(os.getpid(),), env=ONE_THREAD)


def _follow(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end if that is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":  # on Windows, a launcher stands between the two
        threading.Thread(target=watch, daemon=True).start()
