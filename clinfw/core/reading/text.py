"""Reads a file's bytes, and its text. Archives are unpacked into memory, never onto the disk."""

import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from clinfw.core.errors import InputError, listing, suggest
from clinfw.core.reading import limits
from clinfw.core.reading.encodings import decode

GZIP, ZIP = b"\x1f\x8b", b"PK\x03\x04"
WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}  # of Excel's zip archives, and of OpenDocument's
# zipfile raises RuntimeError for a password, or a method of packing that it lacks.
DAMAGE = (OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


@contextmanager
def opening(path: Path) -> Iterator[None]:
    """Gives a file that is absent or damaged a clear error."""
    try:
        yield
    except FileNotFoundError:
        nearby = suggest(path.name, [other.name for other in path.parent.glob("*")])
        raise InputError(f"{path} does not exist. {nearby if nearby.endswith('?') else ''}".strip()) from None
    except DAMAGE as error:
        raise InputError(f"{path} could not be read: {getattr(error, 'strerror', None) or error}.") from None
    except MemoryError:
        raise InputError(f"{path} does not fit in the memory that is free.") from None


def unpack(path: Path) -> tuple[bytes, str]:
    """The file's content, or that of the one file which it packs; and the name of that file."""
    with opening(path):
        raw = path.read_bytes()
        if raw.startswith(GZIP):
            return gunzip(raw, path.name), path.name.removesuffix(".gz")
        return _unzip(raw, path.name) if raw.startswith(ZIP) else (raw, path.name)


def read_bytes(path: Path) -> bytes:
    return unpack(path)[0]


def gunzip(raw: bytes, name: str) -> bytes:
    with gzip.GzipFile(fileobj=io.BytesIO(raw)) as stream:
        size = 0  # gzip's own record of it wraps at 4 GB, so the bytes are counted first, and none is kept
        while chunk := stream.read(1 << 20):
            limits.check_unpacked(name, size := size + len(chunk))
        stream.seek(0)
        return stream.read(size + 1)


def _unzip(raw: bytes, name: str) -> tuple[bytes, str]:
    with zipfile.ZipFile(io.BytesIO(raw)) as archive:
        if WORKBOOK_PARTS & {*archive.namelist()}:
            return raw, name
        # A Mac adds hidden files of its own.
        files = [one for one in archive.infolist() if not (one.is_dir() or PurePosixPath(one.filename).name[:1] == ".")]
        if len(files) != 1:
            held = listing([one.filename for one in files]) or "no file"
            raise InputError(f"{name} holds {held}. A zip archive must hold one table alone, so unpack it first.")
        limits.check_unpacked(name, files[0].file_size)
        with archive.open(files[0]) as stream:
            return stream.read(files[0].file_size + 1), files[0].filename


def read_text(path: Path) -> str:
    """Of a spec, or another file of settings."""
    with opening(path), path.open("rb") as file:
        raw = file.read(limits.MAX_SPEC + 1)
    if len(raw) > limits.MAX_SPEC:
        raise InputError(
            f"{path.name} is over {limits.MAX_SPEC / 1e6:g} MB, the limit for a spec or other file of settings. "
            "Is it the table?"
        )
    return decode(raw, path.name)
