"""Reads the files of SAS, SPSS and Stata. Whatever they declare missing is missing."""

import io
import json
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from clinfw.core.contracts.sources import Source
from clinfw.core.errors import InputError
from clinfw.core.reading import statistical_process
from clinfw.core.reading.columns import as_text
from clinfw.core.reading.encodings import DEFAULT, refuse_garbled, unreadable
from clinfw.core.reading.header import column_names
from clinfw.core.reading.limits import MAX_CELLS, MAX_COLUMNS, check_shape
from clinfw.core.reading.numbers import NO_HINT, number_text
from clinfw.core.reading.roles import matches
from clinfw.core.reading.spelling import level_key
from clinfw.core.reading.stored_dates import as_dates, is_year

SUFFIXES = {".sas7bdat": "SAS", ".xpt": "SAS", ".sav": "SPSS", ".zsav": "SPSS", ".dta": "Stata"}
UNICODE_STATA = re.compile(rb"<stata_dta><header><release>(?!117)")


def read_statistical(raw: bytes, suffix: str, name: str, codes: Sequence[str], encoding: str | None) -> Source:
    """A value with a label is read as that label, except in the columns that `codes` picks."""
    if suffix == ".xpt":
        _check_transport(raw, name)
    about, stored = _convert(raw, suffix, name, encoding)
    # Where one of the older formats states no encoding, the library itself takes Windows-1252.
    unstated = not (about["stated_encoding"] or suffix == ".xpt" or UNICODE_STATA.match(raw))
    if encoding is None and (unstated or about["encoding"] == DEFAULT):
        refuse_garbled(_all_text(stored, about["labels"]), name)
    names = column_names(stored.columns, name)
    plain = {column for pattern in codes for column in matches(pattern, names)}
    columns, labels = [], {}
    for heading, values in zip(names, stored, strict=True):
        display_format = about["formats"].get(values.name)
        if heading in plain and is_year(display_format):
            display_format = None
        pairs = () if heading in plain else about["labels"].get(values.name, ())
        by_code = {level_key(code): label.strip() for code, label in pairs if label.strip()}
        column = _labelled(values, as_dates(values, SUFFIXES[suffix], display_format), by_code).alias(heading)
        columns.append(column)
        if by_code and not column.dtype.is_numeric():
            labels[heading] = by_code
    return Source(frame=pl.DataFrame(columns), title=name, separator=NO_HINT, labels=labels)


def _convert(raw: bytes, suffix: str, name: str, encoding: str | None) -> tuple[dict[str, Any], pl.DataFrame]:
    """What the file says of its columns, and their values as they are stored."""
    encodings = ["UTF-8", encoding.replace("_", "-")] if encoding else ["", DEFAULT]  # as iconv spells them
    # -P keeps this folder's modules from standing in for the standard ones.
    script = [sys.executable, "-P", statistical_process.__file__, suffix, str(MAX_COLUMNS), str(MAX_CELLS), *encodings]
    done = subprocess.run(script, input=raw, capture_output=True)
    if done.returncode == statistical_process.UNDECODABLE:
        raise unreadable(name, encoding)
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


def _all_text(stored: pl.DataFrame, labels: Mapping[str, Sequence[Sequence[Any]]]) -> str:
    cells = (cell for column in stored.select(pl.col(pl.String)) for cell in column.drop_nulls().unique().sort())
    return "\n".join([*stored.columns, *cells, *(label for pairs in labels.values() for _, label in pairs)])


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
