"""What a saved model expects of a table, and how a new one is held to that."""

import hashlib
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Self

import attrs
import numpy as np
import polars as pl

from clinfw.core.cohort import Cohort
from clinfw.core.contracts.data import Features
from clinfw.core.contracts.sources import Source
from clinfw.core.errors import InputError, count, listing, suggest
from clinfw.core.reading.aligning import aligned
from clinfw.core.reading.numbers import ABSENT
from clinfw.core.reading.recoding import prepare, unseen
from clinfw.core.reading.roles import matches
from clinfw.core.reading.spelling import level_key
from clinfw.core.spec import DataSpec, Level, Roles
from clinfw.stats.arrays import Array

MISSING, UNSEEN, FAR = "missing", "unseen level", "far outside the training range"
FEATURELESS = "every feature is missing"
PROBE_ROWS = 8


class Caution(NamedTuple):
    """Values that the model's training did not prepare it for."""

    column: str  # empty if it is about the whole row
    what: str
    rows: Array  # marks them
    detail: str = ""

    @property
    def grave(self) -> bool:
        return self.what != MISSING

    def __str__(self) -> str:
        what = f'"{self.column}": {self.what}' if self.column else self.what.capitalize()
        return f"{what} in {count(int(self.rows.sum()), 'row')}.{self.detail}"


@attrs.frozen(eq=False, kw_only=True)
class Schema:
    names: Array
    levels: Mapping[str, tuple[str, ...]]  # as development numbered them
    trained: Mapping[str, tuple[str, ...]]  # those of them that the final model's training rows had
    low: Array
    high: Array
    incomplete: Array  # marks the columns that had a missing value
    # The spec's keys of these names, for the model's own columns.
    missing: dict[str, tuple[Level, ...]]
    recode: dict[str, Any]
    codes: tuple[str, ...]
    decimal: str | None
    id: str | None
    site: str | None = None  # its column, if the risks depend on it
    sites: tuple[str, ...] = ()
    encoding: str | None = None

    @classmethod
    def of(cls, training: Features, cohort: Cohort, data: DataSpec) -> Self:
        roles, x, own = data.roles, training.values, [*training.names, *filter(None, [cohort.site])]
        missing: dict[str, tuple[Level, ...]] = {}
        for pattern, values in roles.missing.items():
            for name in [pattern] if pattern in own else matches(pattern, own):
                missing[name] = (*missing.get(name, ()), *values)
        columns = {name: x[:, j] for j, name in enumerate(training.names) if name in training.levels}
        present = {name: np.unique(codes[codes >= 0]).astype(int) for name, codes in columns.items()}
        return cls(
            names=training.names,
            levels=training.levels,
            trained={name: tuple(training.levels[name][i] for i in codes) for name, codes in present.items()},
            low=np.fmin.reduce(x),
            high=np.fmax.reduce(x),
            incomplete=np.isnan(x.min(axis=0)),
            missing=missing,
            recode={name: roles.recode[name] for name in own if name in roles.recode},
            codes=tuple(getattr(data.dataset, "codes", ())),
            decimal=roles.decimal,
            id=cohort.id,
            encoding=getattr(data.dataset, "encoding", None),
        )

    def read(self, source: Source, decimal: Any = None) -> tuple[Features, list[str]]:
        """The model's features, bound by name, and the notes of the reading."""
        roles = Roles(features=(), missing=self.missing, recode=self.recode, decimal=decimal)
        source, reader = prepare(source, roles)
        reader.known = self.levels
        columns = {column.name: column for column in source.frame}
        if absent := [name for name in (*self.names, *filter(None, [self.site])) if name not in columns]:
            raise InputError(
                f"{source.title} lacks {count(len(absent), 'column')} that the model needs: {listing(absent, 5)}. "
                f"{suggest(absent[0], columns.keys() - set(self.names), 5)}"
            )
        values, levels = reader.features([columns[name] for name in self.names], self.levels)
        site = None
        if self.site:
            codes, names = reader.levels(columns[self.site])
            known = {level_key(name): name for name in self.sites}
            site = np.array([*(known.get(level_key(name), name) for name in names), "(missing)"], object)[codes]
        # One strange level may be one new patient's.
        return aligned(Features(values, self.names, levels, site), self.levels, most_strange=1), reader.notes

    def bind(self, features: Features) -> Features:
        """As `read`, for the features of another study, which has done its own recoding."""
        columns = {
            name: pl.Series([*features.levels[name], None]).gather(np.nan_to_num(x, nan=-1).astype(int))
            if name in features.levels
            else pl.Series(x, nan_to_null=True)
            for name, x in zip(features.names, features.values.T, strict=True)
        }
        if self.site and features.site is not None:
            columns[self.site] = pl.Series(features.site.tolist())
        for name in sorted(self.recode.keys() & columns.keys()):
            # Recoding twice could spoil a column, but a value that recoding would have removed shows that it had none.
            olds, column = [*self.recode[name], *self.missing.get(name, ())], columns[name].alias(name)
            gone = unseen(olds, pl.Series([str(new) for new in self.recode[name].values()], dtype=pl.String))
            if left := [old for old in gone if old not in unseen(gone, column) and level_key(old) not in ABSENT]:
                raise InputError(
                    f'"{name}" holds {listing(left, 5)}, which the model\'s own spec changed. Give this spec the same '
                    "`recode` and `missing` for it."
                )
        missing = {name: codes for name, codes in self.missing.items() if name not in self.recode}
        return attrs.evolve(self, missing=missing, recode={}).read(
            Source(frame=pl.DataFrame(columns), title="The cohort")
        )[0]

    def cautions(self, features: Features) -> Iterator[Caution]:
        """A value is far out if it is beyond the range by half its width, or is under half a least value above 0."""
        x, margin = features.values, (self.high - self.low) / 2
        floor, ceiling = np.fmax(self.low - margin, np.where(self.low > 0, self.low / 2, -np.inf)), self.high + margin
        # A missing value makes the least NaN, so one look clears most columns.
        clear = (x.min(axis=0, initial=np.inf) >= self.low) & (x.max(axis=0, initial=-np.inf) <= self.high)
        if not clear.any() and (featureless := np.asarray(np.isnan(x).all(axis=1))).any():
            yield Caution("", FEATURELESS, featureless, " Such a risk rests on imputed values alone.")
        for j in np.flatnonzero(~clear | features.categorical):
            name, column, low, high = self.names[j], x[:, j], self.low[j], self.high[j]
            found = [Caution(name, MISSING, np.isnan(column))]
            if name in self.levels:
                new = {i: level for i, level in enumerate(features.levels[name]) if level not in self.trained[name]}
                new = {i: level for i, level in new.items() if (column == i).any()}
                found.append(Caution(name, UNSEEN, np.isin(column, list(new)), f" It has {listing([*new.values()])}."))
            else:
                shifted = 2 * ((column < low) | (column > high)).sum() > (~found[0].rows).sum()
                detail = f" Training had {low:.4g} to {high:.4g}." + " Is it in another unit?" * bool(shifted)
                found.append(Caution(name, FAR, (column < floor[j]) | (column > ceiling[j]), detail))
            yield from (caution for caution in found if caution.rows.any())
        if self.site and features.site is not None and (new_site := ~np.isin(features.site, self.sites)).any():
            yield Caution(self.site, UNSEEN, new_site, f" Training had {listing(self.sites)}.")

    def probe(self) -> Features:
        """Made-up rows within the training ranges, which are nobody's."""
        shares = (np.arange(1, 1 + PROBE_ROWS * len(self.names)) * 0.6180339887498949 % 1).reshape(PROBE_ROWS, -1)
        values = self.low + shares * (self.high - self.low)
        values[-1, self.incomplete] = np.nan
        probe = Features(values, self.names, self.levels, np.resize(np.array(self.sites or [""], object), PROBE_ROWS))
        return probe.replace(np.asfortranarray(np.where(probe.categorical, values.round(), values)))


def checksum(features: Features) -> str:
    """It is the same for the same rows in any order, so a model knows its development cohort when it meets it."""
    return hashlib.sha256(features.values.view(np.uint64).sum(axis=0).tobytes()).hexdigest()
