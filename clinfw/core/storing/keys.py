"""Names a task by everything that its result depends on, so that a stored result is never stale."""

import hashlib
import platform
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import polars as pl

from clinfw.core.contracts.data import Split
from clinfw.core.contracts.plugin import Plugin
from clinfw.core.develop import Developer
from clinfw.core.storing.packing import NUMERIC, NotPlainError
from clinfw.core.versions import library_versions


def developer_key(developer: Developer) -> str:
    """Labels and other pipelines play no part. Raises `NotPlainError` if something cannot be hashed."""
    pipeline, cohort = developer.space.pipeline, developer.cohort
    return _digest(
        attrs.evolve(pipeline, model="", feature_set=""),
        (developer.space.rows, developer.space.columns, developer.space.quick, developer.seed),
        (developer.calibrators, sorted(developer.keep)),
        (cohort.features_for(pipeline.features), cohort.outcome, cohort.patients, cohort.id and cohort.ids),
        {label: other.features_for(pipeline.features) for label, other in developer.external.items()},
        [leaf.learner.device() for leaf in pipeline.leaves],
        (software(), platform.machine()),
    )


def software() -> dict[str, str]:
    return library_versions() | {"clinfw": f"source {_own_source()[:12]}"}


def task_key(key: str, developer: Developer, splits: Sequence[Split]) -> str:
    # Whether there are inner fits is all that other pipelines can change. An ensemble always has them.
    return _digest(key, splits, [bool(developer.members) or developer.needs_inner(split) for split in splits])


def _digest(*values: Any) -> str:
    digest = hashlib.sha256()
    for part in _parts(values):
        digest.update(part)
    return digest.hexdigest()[:32]


def _parts(value: Any) -> Iterator[Any]:
    """Bytes that differ whenever the values do. Each part tells its type and length, so none can run into the next."""
    if value is None or isinstance(value, bool | int | float | str | bytes | np.generic):
        yield f"{value!r},".encode()
    elif isinstance(value, np.ndarray) and value.dtype.kind in NUMERIC:
        yield f"{value.dtype}{value.shape}".encode()
        yield np.ascontiguousarray(value.T)  # which for features is no copy
    elif isinstance(value, np.ndarray):
        yield from _parts(pl.Series(value.tolist(), strict=False))
    elif isinstance(value, pl.Series | pl.DataFrame):
        table = pl.DataFrame(value)
        yield from _parts((str(table.schema), table.hash_rows().to_numpy()))  # polars' version is in the key
    elif isinstance(value, Path):  # a setting that names a file depends on what is in it
        files = sorted(path for path in (value.rglob("*") if value.is_dir() else [value]) if path.is_file())
        yield from _parts([hashlib.sha256(path.read_bytes()).digest() for path in files])
    elif isinstance(value, Mapping | list | tuple):
        yield f"[{len(value)}:".encode()
        for part in value.items() if isinstance(value, Mapping) else value:
            yield from _parts(part)
    elif attrs.has(type(value)):
        code = _code(type(value)) if isinstance(value, Plugin) else None
        yield from _parts((type(value).__qualname__, code, attrs.asdict(value, recurse=False)))
    else:
        raise NotPlainError(f"a {type(value).__name__} cannot be hashed")


def plugin_sources(plugins: Iterable[Plugin]) -> dict[str, str]:
    """A hash of each package that these come from, if another process would import it."""
    sources: dict[str, str] = {}
    for name, defined in (item for plugin in plugins for item in _packages(type(plugin)).items()):
        with suppress(NotPlainError):
            sources |= {} if name == "__main__" else {name: _source(name, defined)}
    return sources


def _code(plugin: type[Plugin]) -> list[Any]:
    """A plugin that is being written changes while its version does not, so its source stands for it."""
    found = map(find_spec, plugin.packages())
    installed = [Path(spec.origin).stat().st_mtime_ns for spec in found if spec and spec.origin and spec.has_location]
    if "<locals>" in plugin.__qualname__:
        raise NotPlainError(f"{plugin.name} was made by a function, whose variables it may read")
    return [plugin.name, [_source(*package) for package in _packages(plugin).items()], installed]


def _packages(plugin: type[Plugin]) -> dict[str, float]:
    """The packages of its classes, other than clinfw, each with the time at which it defined the first of them."""
    bases = (base for base in plugin.__mro__ if issubclass(base, Plugin) and not base.__module__.startswith("clinfw."))
    return {
        top if (top := base.__module__.partition(".")[0]) in sys.modules else base.__module__: base._defined_at
        for base in bases
    }


def _source(name: str, defined: float) -> str:
    """It is looked at each time, because a notebook can edit a plugin, and can reload it."""
    times = {path: path.stat().st_mtime for path in _files(name)}
    if any(defined < changed <= time.time() for changed in times.values()):
        raise NotPlainError(f"{name} has been edited since it was imported")
    return _hash_of(tuple(times.items()))


@cache
def _hash_of(times: tuple[tuple[Path, float], ...]) -> str:
    return _digest([path for path, _ in times])


@cache
def _own_source() -> str:
    return _digest(_files("clinfw"))


def _files(name: str) -> list[Path]:
    module = sys.modules.get(name)
    files = [path for folder in getattr(module, "__path__", ()) for path in sorted(Path(folder).rglob("*.py"))]
    if not (files := [path for path in files or [Path(getattr(module, "__file__", None) or "")] if path.is_file()]):
        raise NotPlainError(f"{name} has no source file")  # as in a notebook
    return files
