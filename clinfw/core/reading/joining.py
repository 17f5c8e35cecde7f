"""Joins further tables to the main one by exact id, and accounts for every row."""

import attrs
import numpy as np
import polars as pl

from clinfw.core.cohort import Stage
from clinfw.core.contracts.sources import Join, Source
from clinfw.core.errors import InputError, count, listing
from clinfw.core.reading.columns import ABSENT, DOUBTFUL
from clinfw.core.reading.ids import id_text
from clinfw.core.reading.limits import check_shape
from clinfw.core.reading.origins import UNMATCHED, Joined, Part
from clinfw.core.reading.reader import read_table
from clinfw.core.reading.roles import ColumnFinder
from clinfw.stats.arrays import Array


def join(main: Source, how: Join, id: str) -> Source:
    """The rows of `main` that have a match, in their order, and once for each match."""
    on, other = how.on or id, read_table(how.path, how.id or how.on or id, how.sheet, how.codes, encoding=how.encoding)
    added = _columns(main, other, how, on)
    ours, theirs = _keys(main.frame[on]), _keys(other.frame[how.id or on])
    pairs = _pairs(ours, theirs, main.title, other.title)
    left, right = pairs["left"].to_numpy(), pairs["right"].to_numpy()
    check_shape(f"The join with {other.title}", len(pairs), main.frame.width + added.width)
    before = Joined.of(main)
    if before.stack_ids == "separate":
        _refuse_shared_keys(ours.gather(left), before.files[left], other.title)
    lost, spare = np.setdiff1d(np.arange(len(ours)), left), np.setdiff1d(np.arange(len(theirs)), right)

    flow, matched = list(before.flow), len(ours) - len(lost)
    flow += [Stage(f"No match in {other.title}", len(lost), matched)] if len(lost) else []
    flow += [Stage(f"A row for each match in {other.title}", 0, len(left))] if len(left) > matched else []
    places = range(main.frame.width, main.frame.width + added.width)
    parts = [attrs.evolve(part, rows=part.rows[left]) for part in before.parts]
    parts.append(Part(other.title, places, right, other.separator, how))
    unmatched = [
        pl.DataFrame({"file": [title] * len(rows), "row": rows, "id": ids}, schema=UNMATCHED)
        for title, rows, ids in ((main.title, before.rows[lost], ours[lost]), (other.title, spare, theirs[spare]))
    ]
    note = (
        f"Joined to {other.title} by exact id. Left out for want of a match: {count(len(lost), 'row')} of "
        f"{main.title} and {count(len(spare), 'row')} of {other.title}."
    )
    unmatched_ids = pl.concat([before.unmatched, *unmatched]).unique(maintain_order=True)
    return attrs.evolve(
        main,
        frame=main.frame[left].hstack(added[right]),
        notes=(*main.notes, note),
        labels={**{how.prefix + name: own for name, own in other.labels.items()}, **main.labels},
        joined=Joined(before.rows[left], tuple(flow), tuple(parts), unmatched_ids, before.stack_ids),
    )


def _columns(main: Source, other: Source, how: Join, on: str) -> pl.DataFrame:
    """The columns that the other table adds, under their new names."""
    ours, theirs, key = ColumnFinder(main.frame.columns), ColumnFinder(other.frame.columns), how.id or on
    ours.one(on, f"in {main.title} (`on`, by default the data set's `id`)")
    theirs.one(key, f"in {other.title} (`id`)")
    names = [name for name in theirs.many(how.columns, "columns") if name != key]
    # A prefix would let globs match the columns that are only bookkeeping.
    names = [name for name in names if name not in theirs.kept_out or name in how.columns]
    problems = ours.problems + theirs.problems
    if clashes := sorted({how.prefix + name for name in names}.intersection(ours.names)):
        problems.append(f"both tables have {listing(clashes)}. List the `columns` to take, or give them a `prefix`.")
    if not (names or problems):
        problems.append("it adds no column.")
    if problems:
        raise InputError(*problems, source=f"The join with {other.title}")
    return pl.DataFrame([other.frame[name].alias(how.prefix + name) for name in names])


def _keys(column: pl.Series) -> pl.Series:
    """Trimmed text. A blank is null, which matches nothing."""
    keys = id_text(column)
    return keys.set(keys.str.to_lowercase().is_in([*ABSENT, *DOUBTFUL]), None).alias("key")


def _pairs(ours: pl.Series, theirs: pl.Series, title: str, other: str) -> pl.DataFrame:
    repeated = [set(keys.filter(keys.is_duplicated()).drop_nulls()) for keys in (ours, theirs)]
    if both := sorted(repeated[0] & repeated[1]):
        raise InputError(
            f"join: {listing(both, 3)} has several rows in both {title} and {other}, so it is unclear which belong "
            "together. Join `on` a column that is unique in one of them."
        )
    pairs = ours.to_frame().with_row_index("left").join(theirs.to_frame().with_row_index("right"), on="key")
    if pairs.is_empty():
        first = [listing(keys.drop_nulls().head(3).to_list()) for keys in (ours, theirs)]
        raise InputError(f"join: no id of {title} ({first[0]}, ...) is in {other} ({first[1]}, ...).")
    return pairs.sort("left", "right")


def _refuse_shared_keys(keys: pl.Series, files: Array, other: str) -> None:
    seen = pl.DataFrame({"key": keys, "file": files}).unique()["key"]
    if shared := sorted(set(seen.filter(seen.is_duplicated()))):
        raise InputError(
            f"join: {listing(shared, 3)} is a different patient in each stacked file, so it is unclear whom its row "
            f"of {other} belongs to. Join `on` a column that is unique across the files."
        )


def refuse_blanks(joined: Joined) -> None:
    for (title,), rows in joined.unmatched.filter(pl.col("id").is_null()).group_by("file", maintain_order=True):
        raise InputError(
            f"join: the id is blank in {count(len(rows), 'row')} of {title} (the first is data row "
            f'{rows["row"][0] + 1}). Fill them in, or set blank_ids = "separate" to leave them out as unmatched.'
        )


def refuse_split_outcomes(joined: Joined, place: int, rows: Array, patients: Array) -> None:
    """Rows that got their outcome, the column at `place`, from one row of another file are one patient's."""
    for part in (part for part in joined.parts if place in part.columns and part.columns.start):
        if len(np.unique(np.c_[part.rows[rows], patients], axis=0)) > len(np.unique(part.rows[rows])):
            raise InputError(
                f"dataset.id: several ids take their outcome from one row of {part.title}, so they are one patient, "
                "whom a split would put on both sides. Set `id` to the column that the join is `on`."
            )
