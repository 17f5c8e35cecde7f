"""Readies the libraries for a run's threads, and leaves the process as it was found."""

import os
import threading
import warnings
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import cache, partial
from importlib import import_module
from typing import Any

import attrs

# Intervals need the first. The second loads SciPy's own BLAS, which a thread limit misses unless it is loaded.
ALWAYS_IMPORTED = ("scipy.special", "scipy.linalg")

_new_keeper = partial(ThreadPoolExecutor, 1, "clinfw-settings")


@attrs.define
class _Process:
    """What the runs of one process share."""

    importing: Any = attrs.Factory(threading.RLock)
    lock: Any = attrs.Factory(threading.Lock)  # for the rest
    runs_under_way: int = 0
    settings: ExitStack = attrs.Factory(ExitStack)
    # Only the thread that set OpenBLAS's limit can lift it, and the run that set it may be the first to end.
    keeper: ThreadPoolExecutor = attrs.Factory(_new_keeper)


_process = cache(_Process)
_process()  # now, or two threads could each make one
if hasattr(os, "register_at_fork"):  # a child has none of its parent's threads
    os.register_at_fork(after_in_child=_process.cache_clear)


def importing() -> AbstractContextManager[Any]:
    """To be held by whatever imports while another thread may."""
    return _process().importing


def import_libraries(modules: Iterable[str]) -> None:
    """Call it before the workers start.

    Where two threads enter a package's circular imports from different ends, Python hands one a half-made module.
    """
    with importing():
        for module in dict.fromkeys((*ALWAYS_IMPORTED, *modules)):
            with suppress(Exception):  # the plugin meets the fault again, and fails alone
                import_module(module)


@contextmanager
def shared_settings() -> Iterator[None]:
    """Hold BLAS to one thread, because it splits its sums by their number, and results would depend on the machine.

    The limit belongs to the whole process, so of runs that overlap, the last to end lifts it. It puts back the
    warning filters too, which libraries leave in disorder when several threads save and restore them.
    """
    from threadpoolctl import threadpool_limits

    process = _process()
    with process.lock:
        if not process.runs_under_way:
            process.settings.enter_context(warnings.catch_warnings())
        process.keeper.submit(lambda: process.settings.enter_context(threadpool_limits(1))).result()
        process.runs_under_way += 1
    try:
        with threadpool_limits(1):  # some libraries keep a limit for each thread
            yield
    finally:
        with process.lock:
            process.runs_under_way -= 1
            if not process.runs_under_way:
                process.keeper.submit(process.settings.close).result()
                process.keeper.shutdown()
                process.keeper = _new_keeper()


def limit_this_thread() -> None:
    """For a worker, since MKL's limit is each thread's own. One that starts after an interrupted run sets nothing."""
    from threadpoolctl import threadpool_limits

    with _process().lock:
        if _process().runs_under_way:
            threadpool_limits(1, "blas")
