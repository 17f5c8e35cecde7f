"""Plain data as a zip of JSON, NumPy arrays and bytes. Unpacking one runs nobody's code."""

import io
import json
import math
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from clinfw.core.storing.files import digest

INDEX, SEAL = "index.json", "sha256"
NUMERIC = "biuf"
# What a damaged or foreign archive can raise.
UNREADABLE = (zipfile.BadZipFile, ValueError, KeyError, TypeError, EOFError, MemoryError, RuntimeError)


class NotPlainError(TypeError):
    """The value holds something that is not plain data."""


def pack(value: Any) -> bytes:
    """The same value always gives the same bytes. What JSON cannot hold becomes an object with one `$` key."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:

        def add(content: bytes, suffix: str) -> str:
            entry = zipfile.ZipInfo(f"data/{len(archive.filelist)}.{suffix}")
            archive.writestr(entry, content)
            return entry.filename

        archive.writestr(zipfile.ZipInfo(INDEX), json.dumps(_encode(value, add), allow_nan=False))
    return buffer.getvalue()


def sealed(packed: bytes) -> bytes:
    """With a hash of its entries, which shows a later edit. It is no signature: a forger can make a new one."""
    buffer = io.BytesIO(packed)
    with zipfile.ZipFile(buffer, "a") as archive:
        archive.writestr(zipfile.ZipInfo(SEAL), _hash_of_entries(archive))
    return buffer.getvalue()


def seal_holds(packed: bytes) -> bool | None:
    """None if it has no seal. Ask only of what `unpack` has accepted."""
    with zipfile.ZipFile(io.BytesIO(packed)) as archive:
        return archive.read(SEAL) == _hash_of_entries(archive) if SEAL in archive.namelist() else None


def _hash_of_entries(archive: zipfile.ZipFile) -> bytes:
    names = sorted({name for name in archive.namelist() if name != SEAL and not name.endswith("/")})
    lines = (f"{digest(archive.read(name))}  {name}\n" for name in names)
    return digest("".join(lines).encode()).encode()


def _encode(value: Any, add: Callable[[bytes, str], str]) -> Any:
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else {"$float": str(value)}
    if isinstance(value, bytes):
        return {"$bytes": add(value, "bin")}
    if isinstance(value, list):
        return [_encode(part, add) for part in value]
    if type(value) is tuple:  # a named tuple would come back without its names
        return {"$tuple": _encode(list(value), add)}
    if isinstance(value, Mapping):
        if all(isinstance(key, str) and not key.startswith("$") for key in value):
            return {key: _encode(part, add) for key, part in value.items()}
        return {"$pairs": [_encode(list(pair), add) for pair in value.items()]}
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in NUMERIC:
        buffer = io.BytesIO()
        np.save(buffer, value, allow_pickle=False)
        return {"$array": add(buffer.getvalue(), "npy")}
    if isinstance(value, np.ndarray) and value.ndim == 1 and all(isinstance(part, str) for part in value):
        return {"$names": value.tolist()}
    raise NotPlainError(f"a {type(value).__name__} is not plain data")


def unpack(source: Path | bytes) -> Any:
    """Raises one of `UNREADABLE` for anything that `pack` could not have written."""
    with zipfile.ZipFile(io.BytesIO(source) if isinstance(source, bytes) else source) as archive:
        # Nothing is compressed and no entry is used twice, so the value is no larger than its file.
        unread = {entry.filename: entry for entry in archive.infolist()}
        if any(entry.compress_type != zipfile.ZIP_STORED or entry.flag_bits & 1 for entry in unread.values()):
            raise ValueError("it has compressed or encrypted entries")

        def read(name: str) -> bytes:
            return archive.read(unread.pop(name))

        decoders: dict[str, Callable[[Any], Any]] = {
            "$float": float,
            "$bytes": read,
            "$tuple": tuple,
            "$pairs": dict,
            "$array": lambda name: _array(read(name)),
            "$names": lambda names: np.array(names, dtype=object),
        }

        def decode(table: dict[str, Any]) -> Any:
            tag = next(iter(table), "")
            return decoders[tag](table[tag]) if tag.startswith("$") else table

        return json.loads(read(INDEX), object_hook=decode)


def _array(content: bytes) -> Any:
    array = np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    if array.dtype.kind not in NUMERIC:
        raise ValueError("an array holds something other than numbers")
    return array if array.ndim else array[()]
