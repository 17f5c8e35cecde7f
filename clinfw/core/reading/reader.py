"""Reads a table from a file or a frame. Text stays text here; `columns` decides what it means."""

import io
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import attrs
import polars as pl

from clinfw.core.contracts.sources import Source
from clinfw.core.errors import InputError
from clinfw.core.reading.delimited import read_delimited
from clinfw.core.reading.encodings import canonical
from clinfw.core.reading.header import column_names
from clinfw.core.reading.limits import check_shape
from clinfw.core.reading.statistical import SUFFIXES, read_statistical
from clinfw.core.reading.text import ZIP, opening, unpack
from clinfw.core.reading.workbook import read_workbook

OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"
UNREAD = {
    **dict.fromkeys((".rda", ".rdata", ".rds"), "is in R's own format. Save the table with write.csv"),
    ".por": "is a portable file, from which the codes for missing cannot be read. Save it as .sav",
}


def read_table(
    path: Path,
    landmark: str,
    sheet: str | None = None,
    codes: Sequence[str] = (),
    numbers: Sequence[str] = (),
    encoding: str | None = None,
) -> Source:
    """Read a file of any format. The header is the first line that names `landmark`.

    `sheet` is a workbook's. `codes` are the names and globs of columns whose value labels are not wanted. `numbers`
    are columns that should hold numbers with a decimal point, and whose spelling is of no use, which saves time.
    `encoding` is that of text which is not UTF-8.
    """
    encoding = None if encoding is None else canonical(encoding)
    raw, inner = unpack(path)
    suffix = PurePosixPath(inner).suffix.lower()
    if suffix in UNREAD:
        raise InputError(f"{path.name} {UNREAD[suffix]}, and give that as `path`.")
    with opening(path):
        if suffix in SUFFIXES and sheet is None:
            return _with_rows(read_statistical(raw, suffix, path.name, codes, encoding))
        return parse_table(raw, path.name, landmark, sheet, numbers, encoding)


def parse_table(
    raw: bytes,
    name: str,
    landmark: str,
    sheet: str | None = None,
    numbers: Sequence[str] = (),
    encoding: str | None = None,
) -> Source:
    """As `read_table`, for the unpacked content of delimited text, Parquet or a workbook."""
    if raw.startswith((ZIP, OLD_WORKBOOK)):
        return _with_rows(read_workbook(raw, name, landmark, sheet))
    if sheet is not None:
        raise InputError(f"{name} is not a workbook, so it has no `sheet`.")
    try:
        if raw.startswith(b"PAR1"):
            table = pl.scan_parquet(io.BytesIO(raw))
            check_shape(name, table.select(pl.len()).collect().item(), len(table.collect_schema()))
            return Source(frame=from_frame(table), title=name)
        frame, separator = read_delimited(raw, landmark, name, numbers, encoding)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"{name} could not be read: {str(error).splitlines()[0]}") from None
    return _with_rows(Source(frame=frame, title=name, separator=separator))


def _with_rows(source: Source) -> Source:
    """Less the empty rows, which spreadsheets save as a line of separators."""
    frame, empty = source.frame, pl.int_range(len(source.frame), eager=True)
    if any(column.dtype.is_numeric() and not column.has_nulls() for column in frame) and len(frame):
        return source
    for column in frame:
        empty = empty.filter(column.gather(empty).cast(pl.String).str.strip_chars().fill_null("") == "")
        if empty.is_empty():
            break
    if len(empty) == len(frame):
        raise InputError(f"{source.title} has a header and no rows.")
    if empty.is_empty() or frame.width == 1:  # in a single column, a blank is a patient's missing value
        return source
    return attrs.evolve(source, frame=frame.filter(~pl.int_range(pl.len()).is_in(empty.implode())))


def from_frame(frame: Any) -> pl.DataFrame:
    """A polars frame from a polars or pandas one."""
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, pl.DataFrame):
        columns = frame.get_columns()
    elif type(frame).__module__.startswith("pandas") and hasattr(frame, "columns"):
        if named := [name for name in frame.index.names if name is not None and name not in frame.columns]:
            frame = frame.reset_index(named)  # a named index is usually the id
        columns = [_from_pandas(column) for _, column in frame.items()]
    else:
        raise InputError(f"The data must be a polars or pandas frame, not a {type(frame).__name__}.")
    check_shape("The table", 0, len(columns))
    names = column_names([column.name for column in columns], "The table")
    return pl.DataFrame([column.alias(name) for column, name in zip(columns, names, strict=True)])


def _from_pandas(column: Any) -> pl.Series:
    # polars' own conversion needs pyarrow for text and for nullable integers.
    name, values = str(column.name), column.to_numpy()
    if column.dtype == values.dtype and values.dtype.kind in "biuf":
        return pl.Series(name, values, nan_to_null=True)
    pairs = zip(column.astype(object), column.isna(), strict=True)
    text = pl.Series(name, [None if absent else str(value) for value, absent in pairs], pl.String)
    return text.cast(pl.Categorical) if column.dtype.name == "category" else text
