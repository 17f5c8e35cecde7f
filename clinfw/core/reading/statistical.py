"""Reads the files of SAS, SPSS and Stata. Whatever they declare missing is missing."""

import io
import json
import subprocess
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from clinfw.core.contracts.sources import Source
from clinfw.core.errors import InputError
from clinfw.core.reading import statistical_process
from clinfw.core.reading.columns import as_text
from clinfw.core.reading.encodings import decode_each
from clinfw.core.reading.header import column_names
from clinfw.core.reading.limits import MAX_CELLS, MAX_COLUMNS, check_shape
from clinfw.core.reading.numbers import NO_HINT, number_text
from clinfw.core.reading.roles import matches
from clinfw.core.reading.spelling import level_key
from clinfw.core.reading.stored_dates import as_dates, is_year

SUFFIXES = {".sas7bdat": "SAS", ".xpt": "SAS", ".sav": "SPSS", ".zsav": "SPSS", ".dta": "Stata"}

Labels = Sequence[Sequence[Sequence[Any]]]  # for each column, its pairs of code and label


def read_statistical(raw: bytes, suffix: str, name: str, codes: Sequence[str], encoding: str | None) -> Source:
    """A value with a label is read as that label, except in the columns that `codes` picks."""
    if suffix == ".xpt":
        _check_transport(raw, name)
    about, stored = _convert(raw, suffix, name)
    if about["as_bytes"]:
        stored, about["labels"] = _decoded(stored, about["labels"], name, about["stated_encoding"], encoding)
    names = column_names(stored.columns, name)
    plain = {column for pattern in codes for column in matches(pattern, names)}
    columns, labels = [], {}
    for heading, values, display_format, pairs in zip(names, stored, about["formats"], about["labels"], strict=True):
        if heading in plain and is_year(display_format):
            display_format = None
        by_code = {level_key(code): label.strip() for code, label in pairs if label.strip() and heading not in plain}
        column = _labelled(values, as_dates(values, SUFFIXES[suffix], display_format), by_code).alias(heading)
        columns.append(column)
        if by_code and not column.dtype.is_numeric():
            labels[heading] = by_code
    return Source(frame=pl.DataFrame(columns), title=name, separator=NO_HINT, labels=labels)


def _convert(raw: bytes, suffix: str, name: str) -> tuple[dict[str, Any], pl.DataFrame]:
    """What the file says of its columns, and their values as they are stored."""
    # -P keeps this folder's modules from standing in for the standard ones.
    script = [sys.executable, "-P", statistical_process.__file__, suffix, str(MAX_COLUMNS), str(MAX_CELLS)]
    done = subprocess.run(script, input=raw, capture_output=True)
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip().rpartition("\n")[2][:200]
        raise InputError(f"{name} could not be read as a {SUFFIXES[suffix]} file. Is it damaged? ({reason})")
    output = io.BytesIO(done.stdout)
    about = json.loads(output.readline())
    rows, width = about["shape"]
    check_shape(name, rows, width)
    stored = pl.read_ipc_stream(output.read())
    if len(stored) < rows:
        raise InputError(f"{name} should have {rows:,} rows, and has {len(stored):,}. It may have been cut short.")
    return about, stored


def _decoded(
    stored: pl.DataFrame, labels: Labels, name: str, stated: str | None, encoding: str | None
) -> tuple[pl.DataFrame, Labels]:
    """The headings, cells and labels in their true characters, given one for each byte."""
    words = {column.name: column.drop_nulls().unique() for column in stored if column.dtype == pl.String}
    words = {heading: cells.filter(cells.str.contains(r"[^\x00-\x7f]")) for heading, cells in words.items()}
    texts = {*stored.columns, *(part for pairs in labels for pair in pairs for part in pair if isinstance(part, str))}
    texts.update(*(cells.to_list() for cells in words.values()))
    # What has a character beyond a byte's range is one of Stata's long strings, which come decoded.
    undecoded = sorted(text for text in texts if not text.isascii() and max(text) <= "\xff")
    decoded = decode_each([text.encode("latin-1") for text in undecoded], name, stated, encoding)
    true = dict(zip(undecoded, decoded, strict=True))
    changes = {heading: {cell: true.get(cell, cell) for cell in cells} for heading, cells in words.items()}
    stored = stored.with_columns(stored[heading].replace(cells) for heading, cells in changes.items() if cells)
    labels = [[[true.get(part, part) for part in pair] for pair in pairs] for pairs in labels]
    headings = column_names([true.get(heading, heading) for heading in stored.columns], name)
    return stored.rename(dict(zip(stored.columns, headings, strict=True))), labels


def _check_transport(raw: bytes, name: str) -> None:
    """The format states no number of rows, so the library would take whatever follows the header for them."""
    if len(raw) % 80:
        raise InputError(f"{name} is not made of a SAS transport file's 80-byte records. It may have been cut short.")
    if raw.count(b"HEADER RECORD*******MEMB") > 1:
        raise InputError(f"{name} holds several data sets. Export the one that is wanted by itself.")


def _labelled(stored: pl.Series, column: pl.Series, labels: Mapping[str, str]) -> pl.Series:
    """Categories, if every value has a label. If only some have, text: 99 for "Refused" must not pass for an age.

    `column` is `stored`, or the dates that it stands for.
    """
    if not labels:
        return column
    codes = number_text(stored) if stored.dtype.is_numeric() else as_text(stored)
    present = [code for code in codes.unique() if code]
    named = {code: labels[level_key(code)] for code in present if level_key(code) in labels}
    if not named:
        return column
    text = codes.replace_strict(named, default=as_text(column) if column.dtype.is_temporal() else codes)
    return text.cast(pl.Categorical if len(named) == len(present) else pl.String)
