"""Decides what a column's values mean: numbers, levels, or missing."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import attrs
import numpy as np
import polars as pl

from clinfw.core.errors import InputError, count, listing
from clinfw.core.reading.limits import MAX_LEVELS
from clinfw.core.reading.numbers import ABSENT, DOUBTFUL, NOTATIONS, fitting, parse, without_missing
from clinfw.core.reading.spelling import level_key, level_keyer, tidy
from clinfw.stats.arrays import Array, column_blocks

FREE_TEXT = "many different texts, like names or notes"


class Levels(NamedTuple):
    codes: Array  # -1 is missing
    names: tuple[str, ...]


class Unreadable(InputError):
    """Columns that cannot be features. `reasons` has a few words for each, which quote no cell."""

    def __init__(self, *problems: str, reasons: Mapping[str, str] | None = None) -> None:
        super().__init__(*problems)
        self.reasons = reasons or {}


def as_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary, pl.Duration):
        raise InputError(f'The column "{column.name}" holds {column.dtype}, not numbers or text.')
    return column.cast(pl.String).str.strip_chars().fill_null("")


def _natural(name: str) -> list[object]:
    """Sorts level 2 before level 10."""
    return [(len(part), part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", name))]


@attrs.define
class ColumnReader:
    """Reads the columns of one table, and keeps a note of each judgement that it makes."""

    rows: Array  # the data row of each value, counted from 0, for messages
    missing: Mapping[str, Collection[str]]  # the spec's own missing codes, as level keys
    decimal: str | None
    separator: str
    notes: list[str] = attrs.Factory(list)
    date_format: str | None = None
    kept: dict[str, dict[str, int]] = attrs.Factory(dict)  # by word and column, the rows in which NA is a level
    known: Mapping[str, Sequence[str]] = attrs.field(factory=dict, kw_only=True)  # the levels that development had

    @property
    def file_rows(self) -> Array:
        """Each value's row as results give it."""
        return self.rows

    def place(self, at: int, name: str) -> str:
        """Where a value of the named column is in its file, for a message."""
        return f"data row {self.rows[at] + 1}"

    def by_file(self, columns: Sequence[pl.Series]) -> Iterator["Piece"]:
        """The columns cut up by the file that they came from, since each file has its own notation."""
        yield Piece(self, slice(None), list(range(len(columns))), list(columns))

    def levels(self, column: pl.Series, absent: Collection[str] = ABSENT, most: int = MAX_LEVELS) -> Levels:
        text, name = as_text(column), column.name
        if text.n_unique() > 5 * most:
            raise self._too_many(name, text.n_unique(), most)
        counts = Counter(dict(text.alias("value").value_counts().sort("value").iter_rows()))
        if any(re.fullmatch(r"[+-]?[\d.]*\d", value) for value in counts) and absent is ABSENT:
            absent = ABSENT | DOUBTFUL
        absent = {*absent, *self.missing.get(name, ())}
        present = [value for value in counts if level_key(value) not in absent]
        words = [value for value in self.known.get(name) or present if level_key(value) not in DOUBTFUL]
        keys = dict(zip(present, map(level_keyer(words or present), present), strict=True))
        spellings: dict[str, list[str]] = {key: [] for key in sorted(set(keys.values()), key=_natural)}
        if len(spellings) > most:
            raise self._too_many(name, len(spellings), most)
        for value, _ in counts.most_common():
            if value in keys:
                spellings[keys[value]].append(value)
        for key, variants in spellings.items():
            if len(variants) > 1:
                self.notes.append(f'In "{name}", {listing(variants)} are read as one level.')
            if key in DOUBTFUL:
                self._note_kept(variants[0], name, counts[variants[0]])
        code = {value: i for i, variants in enumerate(spellings.values()) for value in variants}
        codes = text.replace_strict({value: code.get(value, -1) for value in counts}, return_dtype=pl.Int32)
        return Levels(codes.to_numpy(), tuple(tidy(variants[0]) for variants in spellings.values()))

    def _note_kept(self, word: str, name: str, rows: int) -> None:
        """One note serves all the columns that have the word."""

        def note() -> str:
            times = count(sum(columns.values()), "row" if len(columns) == 1 else "value")
            return (
                f'In {listing(list(columns), 5)}, "{word}" is read as a level ({times}). '
                "If it means missing, list it under `dataset.missing`."
            )

        if columns := self.kept.setdefault(word, {}):
            self.notes.remove(note())
        columns[name] = rows
        self.notes.append(note())

    @staticmethod
    def _too_many(name: str, levels: int, most: int) -> InputError:
        return InputError(f'The column "{name}" has {levels:,} different values; it may have {most:,} at most.')

    def features(
        self, columns: Sequence[pl.Series], categorical: Collection[str]
    ) -> tuple[Array, dict[str, tuple[str, ...]]]:
        """The matrix, and the levels of the categorical columns. All bad columns are reported together."""
        values = np.empty((len(self.rows), len(columns)), order="F")
        levels: dict[str, tuple[str, ...]] = {}
        problems: list[str] = []
        reasons: dict[str, str] = {}
        categorical = set(categorical)
        undeclared = [column for column in columns if column.name not in categorical]
        # A plain cast settles nearly every column, unless a dot may be a thousands separator.
        readings = self._readings(undeclared, quick=(self.decimal or self.separator) != ";" and self.decimal != ",")
        shown = _marks_shown(readings)
        for j, column in enumerate(columns):
            try:
                if options := readings.get(column.name):
                    values[:, j] = self._choose(column, options, shown).to_numpy()
                    continue
                if column.name not in categorical:
                    self._check_words(column)
                codes, levels[column.name] = self.levels(column)
                values[:, j] = np.where(codes < 0, np.nan, codes)
            except InputError as error:
                problems += error.problems
                reasons |= (
                    error.reasons if isinstance(error, Unreadable) else {column.name: "neither numbers nor levels"}
                )
        if problems:
            more = [f"... and {count(len(problems) - 10, 'more column')}."] if len(problems) > 10 else []
            raise Unreadable(*problems[:10], *more, reasons=reasons)
        unbounded = np.concatenate([np.isinf(block).any(axis=0) for block in column_blocks(values)])
        for j in np.flatnonzero(unbounded).tolist():
            values[infinite := np.isinf(values[:, j]), j] = np.nan
            self.notes.append(f'In "{columns[j].name}", {count(infinite.sum(), "infinite value")} read as missing.')
        return values, levels

    def _readings(self, columns: Sequence[pl.Series], quick: bool) -> dict[str, dict[str, pl.Series]]:
        """For each column, its numbers under each decimal mark that fits. "" stands for any mark."""
        readings: dict[str, dict[str, pl.Series]] = {}
        texts = []
        for column in columns:
            if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
                readings[column.name] = {"": column.cast(pl.Float64)}
            elif column.dtype == pl.String:
                texts.append(self._without_missing(column) if self.missing.get(column.name) else column)
        plain = fitting(texts, "") if quick else {}
        rest = [column for column in texts if column.name not in plain]
        marked = {mark: fitting(rest, mark) for mark in self.decimal or NOTATIONS}
        commas = (column for column in rest if column.name in marked.get(",", ()))
        if plain and any(column.str.contains(",", literal=True).any() for column in commas):
            return self._readings(columns, quick=False)  # the plain columns may settle the mark, or depend on it
        readings |= {name: {"": numbers} for name, numbers in plain.items()}
        for column in rest:
            readings[column.name] = {mark: fit[column.name] for mark, fit in marked.items() if column.name in fit}
        return readings

    def text(self, column: pl.Series) -> pl.Series:
        """The column as tidy text, with nulls where it is missing."""
        text = as_text(column).str.replace(r"^([+-]?\d+)\.0+$", "${1}")
        return text.set(self._without_missing(text).is_null(), None)

    def _without_missing(self, column: pl.Series) -> pl.Series:
        return without_missing(as_text(column), list(self.missing.get(column.name, ())))

    def _choose(self, column: pl.Series, options: Mapping[str, pl.Series], shown: set[str]) -> pl.Series:
        numbers, *others = options.values()
        if others and not numbers.equals(others[0]):
            # Whoever separates cells with commas does not mark thousands with dots.
            dotted = self.separator == "," and (not shown or column.str.contains(".", literal=True).any())
            marks = {"."} if dotted else set(shown)
            if len(marks) != 1:
                at = int((numbers != others[0]).arg_true()[0])
                raise Unreadable(
                    f"{self.cell(column, at)} could be {numbers[at]:g} or {others[0][at]:g}. "
                    'Set `dataset.decimal` to "." or ",".',
                    reasons={column.name: "numbers whose decimal mark is unclear, until `decimal` is set"},
                )
            numbers = options[marks.pop()]
        elif list(options) == [","] and self.decimal is None and (self.separator == "," or "." in shown):
            self.notes.append(f'In "{column.name}", a comma is read as the decimal mark.')
        if not self.missing.get(column.name):
            return numbers
        codes = pl.Series(list(self.missing[column.name]), dtype=pl.String)
        codes = codes.cast(column.dtype if column.dtype.is_float() else pl.Float64, strict=False).cast(pl.Float64)
        return numbers.set(numbers.is_in(codes.drop_nulls().to_list()), None)

    def _check_words(self, column: pl.Series) -> None:
        """Refuse to make categories of what are really numbers, dates or names."""
        if column.dtype in (pl.Categorical, pl.Enum):
            return
        # Each different text is judged once, in the order of its first row.
        raw = as_text(column)
        text, times = self._without_missing(raw.unique(maintain_order=True)), raw.unique_counts()
        present, distinct = int(times.filter(text.is_not_null()).sum()), text.drop_nulls().unique()
        readings = (parse(text, mark) for mark in self.decimal or NOTATIONS)
        numbers = max(readings, key=lambda one: int(times.filter(one.is_not_null()).sum()))
        first = int(raw.arg_unique()[int((numbers.is_null() & text.is_not_null()).arg_max() or 0)])
        numeric, cells = numbers.drop_nulls().n_unique(), int(times.filter(numbers.is_not_null()).sum())
        declare = "If its values are categories, list it under `dataset.categorical`."
        if len(distinct) and distinct.str.contains(r"^(\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4})\b").all():
            raise Unreadable(
                f"{self.cell(column, first)} is not a plain number. Turn dates into numbers, or exclude them. "
                f"A Stata year is a number if it is listed under `dataset.codes`. {declare}",
                reasons={column.name: "dates"},
            )
        bounded = numeric > 0 and distinct.str.contains(r"^[<>≤≥]=?\s*[\d.,]+$").any()  # a detection limit
        if (numeric > 1 and 2 * cells >= present) or numeric > 10 or bounded:
            raise Unreadable(
                f"{self.cell(column, first)} is not a number, though the column has {cells:,} of those. "
                f"Mend it, or list it under `dataset.missing`. {declare}",
                reasons={column.name: "text among numbers, which needs `missing`, `recode` or `categorical`"},
            )
        percentages = len(distinct) > 0 and distinct.str.contains(r"^[\d.,]+\s*%$").all()
        if percentages or (len(distinct) > 10 and 2 * distinct.str.contains(r"^\W{0,3}\d").sum() > len(distinct)):
            raise Unreadable(
                f"{self.cell(column, first)} is not a plain number, and the column has {len(distinct):,} such "
                f"values. Turn dates, units and percent signs into plain numbers, or exclude it. {declare}",
                reasons={column.name: "numbers with units or signs, or codes that need `categorical`"},
            )
        if len(distinct) > 200 or len(distinct) > max(20, present / 2) or len(distinct) > max(5, 0.9 * present):
            raise Unreadable(
                f'The column "{column.name}" has {len(distinct):,} different texts in {present:,} rows, like an id '
                f"or free text. List it under `dataset.exclude`, or name it as `dataset.id`. {declare}",
                reasons={column.name: FREE_TEXT},
            )

    def cell(self, column: pl.Series, at: int) -> str:
        return f'The column "{column.name}", {self.place(at, column.name)}: "{str(column[at])[:40]}"'


class Piece(NamedTuple):
    reader: ColumnReader
    rows: Array | slice  # which of the rows asked for it has
    places: list[int]  # and which of the columns
    columns: list[pl.Series]
    title: str = ""  # of the file, unless it is the main one
    key: str = "dataset"  # where the spec sets its notation

    def blame(self, error: InputError) -> InputError:
        """The error, in the words of this piece's file."""
        if not self.title:
            return error
        own = (re.sub(r"`dataset\.(decimal|date_format|codes)`", rf"the {self.key}'s `\1`", p) for p in error.problems)
        return InputError(*(f"{self.title}: {problem}" for problem in own))


def _marks_shown(readings: Mapping[str, Mapping[str, pl.Series]]) -> set[str]:
    """The decimal marks of the columns that can be read in one way only."""
    return {mark for options in readings.values() if len(options) == 1 for mark in options if mark}
