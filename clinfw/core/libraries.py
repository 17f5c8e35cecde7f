"""Readies the libraries for a run's threads, and leaves the process as it was found."""

import threading
import warnings
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module

# Intervals need the first. The second loads SciPy's own BLAS, which a thread limit misses unless it is loaded.
ALWAYS_IMPORTED = ("scipy.special", "scipy.linalg")

IMPORTING = threading.RLock()  # for whatever imports while another thread may

_lock = threading.Lock()
_settings = ExitStack()
_runs_under_way = 0
_keeper: ThreadPoolExecutor  # only the thread that set OpenBLAS's limit can lift it


def import_libraries(modules: Iterable[str]) -> None:
    """Call it before the workers start.

    Where two threads enter a package's circular imports from different ends, Python hands one a half-made module.
    """
    with IMPORTING:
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

    global _keeper, _runs_under_way
    with _lock:
        if not _runs_under_way:
            _keeper = ThreadPoolExecutor(1, "clinfw-settings")
            _settings.enter_context(warnings.catch_warnings())
        _keeper.submit(lambda: _settings.enter_context(threadpool_limits(1))).result()
        _runs_under_way += 1
    try:
        with threadpool_limits(1):  # some libraries keep a limit for each thread
            yield
    finally:
        with _lock:
            _runs_under_way -= 1
            if not _runs_under_way:
                _keeper.submit(_settings.close).result()
                _keeper.shutdown()
