"""One pool of threads, which tasks share with the pieces that they are made of."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from clinfw.core.libraries import limit_this_thread, shared_settings
from clinfw.stats.device import CHOICE, Choice

T = TypeVar("T")
R = TypeVar("R")

SPARE_BYTES = 400 * 10**6

_worker = threading.local()


@contextmanager
def worker_pool(jobs: int | None, matrix_bytes: int = 0) -> Iterator[Executor]:
    """Threads, because forking after JAX has run hangs, and each new process would compile again.

    Each holds up to two copies of its part of the features. So by default a large cohort gets fewer than one a core.
    """
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    jobs = jobs or min(cores or 1, 2 + SPARE_BYTES // (2 * matrix_bytes + 1))

    def begin(device: Choice) -> None:
        limit_this_thread()
        _worker.pool = pool
        CHOICE.set(device)

    pool: Executor = ThreadPoolExecutor(jobs, "clinfw", begin, (CHOICE.get(),))
    try:
        with shared_settings():
            yield pool
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def spread(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """`[function(item) for item in items]`, helped by any workers of the run that are idle."""
    pool: Executor | None = getattr(_worker, "pool", None)
    if pool is None or len(items) < 2:
        return [function(item) for item in items]
    futures = [pool.submit(function, item) for item in items]
    try:
        # The caller does whatever no worker has begun, so it never waits on the queue and cannot deadlock.
        own = {i: function(items[i]) for i in reversed(range(len(items))) if futures[i].cancel()}
        return [own[i] if i in own else future.result() for i, future in enumerate(futures)]
    finally:
        for future in futures:
            future.cancel()
