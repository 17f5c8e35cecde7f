"""Runs the engine's tasks on a Dask cluster."""

import io
import pickle
import warnings
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

import attrs

from clinfw.core.cohort import Cohort
from clinfw.core.contracts.data import Features
from clinfw.core.contracts.plugin import Plugin
from clinfw.core.engine import Developed, Task
from clinfw.core.errors import InputError, cause, listing
from clinfw.core.libraries import import_libraries, importing, shared_settings
from clinfw.core.storing.keys import plugin_sources, software
from clinfw.stats.device import Choice, accelerator, on_device

CONNECT_SECONDS = 10


@contextmanager
def connect(address: str) -> Iterator[Executor]:
    if find_spec("distributed") is None:
        raise InputError('scheduler: a cluster needs the extra `dask`, as in pip install "clinfw[dask]".')
    if not address.strip():  # Dask would start a cluster of its own
        raise InputError("scheduler: expected an address, as in tls://head-node:8786.")
    from distributed import Client

    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f'scheduler: no Dask scheduler answers at "{address}" ({cause(error)}).') from None
    with client:
        yield _Cluster(client)


@attrs.define
class _Cluster(Executor):
    client: Any
    # By id: each object that has been sent, which is kept so that no other takes its id, and its future.
    sent: dict[int, tuple[Any, Any]] = attrs.Factory(dict)
    running: set[Any] = attrs.Factory(set)  # Dask forgets a task whose future nobody holds

    def submit(self, task: Task) -> Future[Developed]:  # type: ignore[override]
        settings = "gpu" if accelerator() else "cpu", software(), plugin_sources(_plugins(task))
        remote, own = self._send(_work, task, *settings), Future[Developed]()

        def finish(remote: Any) -> None:
            if own.set_running_or_notify_cancel():
                try:
                    own.set_result(_as_ours(pickle.loads(remote.result()), task))
                except BaseException as error:  # a lost connection arrives as a cancellation
                    lost = f"The cluster failed ({cause(error)}). Once that is mended, the same command resumes."
                    own.set_exception(error if isinstance(error, InputError) else InputError(lost))
            self.running.discard(remote)

        self.running.add(remote)
        remote.add_done_callback(finish)
        own.add_done_callback(lambda _: own.cancelled() and remote.cancel())
        return own

    def _send(self, function: Any, value: Any, *settings: Any) -> Any:
        """Call the function on a worker, with the value pickled. A cohort or a matrix in it travels only once.

        It goes as a task and is not scattered, so the scheduler can hand it out again when a worker dies.
        """
        import cloudpickle

        shared: list[Any] = []

        def refer(part: Any) -> int | None:
            if part is value or not isinstance(part, Cohort | Features):
                return None
            if id(part) not in self.sent:
                self.sent[id(part)] = part, self._send(_load, part)
            shared.append(self.sent[id(part)][1])
            return len(shared) - 1

        buffer = io.BytesIO()
        pickler = type("Pickler", (cloudpickle.Pickler,), {"persistent_id": staticmethod(refer)})(buffer)
        pickler.dump(value)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self.client.submit(function, buffer.getvalue(), shared, *settings, pure=False)


def _as_ours(developed: Developed, task: Task) -> Developed:
    """Pipelines and splits are told apart by identity, and these are copies."""
    own = [attrs.evolve(one, split=split) for one, split in zip(developed.developments, task.splits, strict=False)]
    return attrs.evolve(developed, pipeline=task.developer.space.pipeline, developments=own)


def _load(content: bytes, shared: list[Any]) -> Any:
    reader = type("Unpickler", (pickle.Unpickler,), {"persistent_load": staticmethod(shared.__getitem__)})
    try:
        with importing():  # unpickling imports the plugins' modules
            return reader(io.BytesIO(content)).load()
    except (ImportError, AttributeError) as error:
        raise InputError(f"A worker lacks a plugin that the spec uses: {error}. Install it on every worker.") from None


def _plugins(task: Task) -> list[Plugin]:
    pipeline = task.developer.space.pipeline
    return [*pipeline.plugins, pipeline.objective, *task.developer.calibrators.values()]


def _work(
    content: bytes, shared: list[Any], device: Choice, wanted: Mapping[str, str], code: Mapping[str, str]
) -> bytes:
    import cloudpickle

    own = software()
    if unlike := [f"{name} {own.get(name)}, not {ours}" for name, ours in wanted.items() if own.get(name) != ours]:
        raise InputError(f"A worker has {'; '.join(unlike)}. Its results could differ, so install the same versions.")
    task: Task = _load(content, shared)
    own = plugin_sources(_plugins(task))
    if unlike := [name for name, ours in code.items() if own.get(name) != ours]:
        raise InputError(f"A worker has other code for {listing(unlike)}. Install the same version, and restart it.")
    for plugin in _plugins(task):
        if missing := plugin.missing_packages():
            raise InputError(f'A worker lacks {", ".join(missing)}, which the plugin "{plugin.name}" needs.')
    import_libraries(task.developer.space.pipeline.imports())
    import_libraries(module for calibrator in task.developer.calibrators.values() for module in calibrator.imports())
    with shared_settings(), on_device(device):
        if device == "gpu" and not accelerator():
            raise InputError('A worker has no GPU, and this machine has. Set device = "cpu".')
        return cloudpickle.dumps(task())
