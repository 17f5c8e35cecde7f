"""Where JAX and XGBoost compute."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from importlib.util import find_spec
from typing import Any, Literal

Choice = Literal["auto", "cpu", "gpu"]
CHOICE: ContextVar[Choice] = ContextVar("device", default="auto")
PREALLOCATE = "XLA_PYTHON_CLIENT_PREALLOCATE"


@contextmanager
def on_device(choice: Choice) -> Iterator[None]:
    """For this thread, and the pools that it starts."""
    token = CHOICE.set(choice)
    try:
        yield
    finally:
        CHOICE.reset(token)


@cache
def find_gpu() -> Any:
    """JAX's first GPU, or None."""
    # JAX reaches a GPU only through this namespace package, so most machines are spared the import.
    if find_spec("jax_plugins") is None:
        return None
    import jax

    # Otherwise JAX takes 75% of the card at once, and XGBoost needs it too. It reads this only as it starts.
    unset = PREALLOCATE not in os.environ
    os.environ.setdefault(PREALLOCATE, "false")
    try:
        devices = jax.devices()
    finally:
        if unset:
            os.environ.pop(PREALLOCATE, None)
    return next((device for device in devices if device.platform == "gpu"), None)


def _gpu() -> Any:
    return None if CHOICE.get() == "cpu" else find_gpu()


def accelerator() -> str | None:
    """The name of the GPU in use, if one is."""
    return _gpu() and f"gpu ({_gpu().device_kind})"


def batch_scale() -> int:
    """How many times larger than on a CPU a batch may be. It goes by all the memory, because what is free varies."""
    memory = (_gpu() and _gpu().memory_stats()) or {}
    return min(max(memory.get("bytes_limit", 0) // 2**32, 1), 8)


@contextmanager
def computing(double: bool) -> Iterator[None]:
    """JAX's settings, which are scoped to the thread. A GPU would otherwise multiply in 10-bit precision."""
    import jax

    find_gpu()  # asking for any device starts them all
    device = _gpu() or jax.devices("cpu")[0]
    with jax.default_device(device), jax.enable_x64(double), jax.default_matmul_precision("highest"):
        yield


@cache
def compiled(kernel: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel whose first argument is its array module, compiled by JAX."""
    import jax

    jitted = jax.jit(partial(kernel, jax.numpy))

    def call(*arrays: Any) -> Any:
        with computing(double=True):
            return jitted(*arrays)

    return call
