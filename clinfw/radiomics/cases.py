"""Reads the table that lists the images and masks."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import attrs
import numpy as np
import polars as pl

from clinfw.core.errors import InputError, count, listing
from clinfw.core.reading.columns import ABSENT, DOUBTFUL, ColumnReader, as_text
from clinfw.core.reading.ids import id_text
from clinfw.core.reading.reader import read_table
from clinfw.core.reading.roles import ColumnFinder

REQUIRED = ("id", "image", "mask")
MOST_PROBLEMS = 20


@attrs.frozen
class Case:
    id: str
    image: Path
    mask: Path
    label: str | None  # which region of the mask


def read_cases(path: Path) -> tuple[list[Case], pl.DataFrame]:
    """The cases, and the columns that go with them into the feature table: the id, and any further ones."""
    source = read_table(path, "mask")
    frame, finder = source.frame, ColumnFinder(source.frame.columns)
    for name in REQUIRED:
        finder.one(name, "header")
    if "label" not in frame.columns:
        frame = frame.with_columns(label=pl.lit(""))
    refuse(finder.problems, path.name)
    listed = pl.DataFrame(
        [(id_text if name in ("id", "label") else as_text)(frame[name]) for name in (*REQUIRED, "label")]
    )
    refuse(list(_problems(listed, path.parent)), path.name)
    cases = [
        Case(id, _resolve(image, path.parent), _resolve(mask, path.parent), label or None)
        for id, image, mask, label in listed.iter_rows()
    ]
    return cases, listed.select("id").hstack(_with_points(frame.drop(listed.columns), source.separator))


def refuse(problems: list[str], source: str, *after: str) -> None:
    if problems:
        more = [f"... and {len(problems) - MOST_PROBLEMS:,} more."] if len(problems) > MOST_PROBLEMS else []
        heading = f"{source} has {count(len(problems), 'problem')}:"
        raise InputError("\n  ".join([heading, *problems[:MOST_PROBLEMS], *more]), *after)


def _resolve(name: str, folder: Path) -> Path:
    return folder.absolute() / os.path.expanduser(name)


def _problems(listed: pl.DataFrame, folder: Path) -> Iterator[str]:
    ids = listed["id"]
    blank = ids.str.to_lowercase().is_in([*ABSENT, *DOUBTFUL])
    if listed.is_empty():
        yield "it lists no case."
    if twice := ids.filter(ids.is_duplicated() & ~blank).unique(maintain_order=True).to_list():
        yield (
            f"id: more than one row has {listing(twice)}. Give each lesion or scan its own id, and name the patient "
            "in a further column."
        )
    for i, row in enumerate(listed.iter_rows(named=True)):
        for name in REQUIRED:
            if blank[i] if name == "id" else not row[name]:
                yield f"data row {i + 1}: the {name} is blank."
            elif name != "id" and not os.path.exists(_resolve(row[name], folder)):
                yield f"data row {i + 1}: the {name} {folder / row[name]} does not exist."


def _with_points(frame: pl.DataFrame, separator: str) -> list[pl.Series]:
    """The columns, with decimal commas turned into numbers: beside the features, "1,234" would read as 1234."""
    columns = frame.get_columns()
    texts = {j: as_text(column) for j, column in enumerate(columns) if column.dtype == pl.String}
    if separator != ";" or not any(text.str.contains(r"^[+-]?[\d.]*,\d+$").any() for text in texts.values()):
        return columns
    reader = ColumnReader(np.arange(len(frame)), {}, ",", separator)
    for j, text in texts.items():
        if text.str.contains(r"\d[.,]\d").any():
            with contextlib.suppress(InputError):  # dates and free text stay as they are
                values, levels = reader.features([text], ())
                columns[j] = columns[j] if levels else pl.Series(text.name, values[:, 0], nan_to_null=True)
    return columns
