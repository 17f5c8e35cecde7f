"""The plugins that supply patients and split them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import attrs
import numpy as np

from clinfw.core.contracts.data import Split
from clinfw.core.contracts.outcome import ANY_OUTCOME
from clinfw.core.contracts.plugin import Plugin

if TYPE_CHECKING:
    import polars as pl

    from clinfw.core.cohort import Cohort
    from clinfw.core.reading.origins import Joined


@attrs.frozen(kw_only=True)
class FurtherFile:
    """A file beside the main one, and how it is written."""

    path: Path
    sheet: str | None = None
    encoding: str | None = None
    codes: tuple[str, ...] = ()
    decimal: Literal[".", ","] | None = None
    date_format: str | None = None


@attrs.frozen(kw_only=True)
class Join(FurtherFile):
    """A further table, whose columns are added to the rows that have the same id."""

    id: str | None = None  # its column of ids; by default, named as the one that it is matched with
    on: str | None = None  # the main table's column; by default, the data set's `id`
    columns: tuple[str, ...] = ("*",)
    prefix: str = ""


@attrs.frozen(kw_only=True)
class Stack(FurtherFile):
    """A further table, whose rows are added below."""

    rename: dict[str, str] = attrs.Factory(dict)


@attrs.frozen(eq=False, kw_only=True)
class Source:
    """A table as it was read. Text columns are typed by the core, so numbers may be left as text."""

    frame: "pl.DataFrame"
    title: str
    credit: str = ""
    synthetic: bool = False
    reserved: tuple[str, ...] = ()  # columns that no glob may match
    outcomes: tuple[str, ...] = ()  # columns known only after follow-up, which are never features
    notes: tuple[str, ...] = ()  # what the reader of a result should know of this table
    separator: str = ","  # a hint to the decimal mark
    side_tables: Mapping[str, Any] = attrs.Factory(dict)
    labels: Mapping[str, Mapping[str, str]] = attrs.Factory(dict)  # by column, the value label that replaced each code
    level_names: Mapping[str, Mapping[str, str]] = attrs.Factory(dict)  # by column, the report's words for codes
    joined: "Joined | None" = None  # where the rows and columns came from, if from several files


@attrs.frozen
class Dataset(Plugin):
    kind = "dataset"
    outcomes = ANY_OUTCOME

    def load(self, landmark: str) -> Source:
        """Read the table. `landmark` names a column that it should have, by which to find a header."""
        raise NotImplementedError

    def defaults(self) -> Mapping[str, Mapping[str, Any]]:
        """Keys of `[dataset]` and `[outcome]` that the spec may leave out."""
        return {}

    @classmethod
    def prepare(cls, table: Source, needed: Sequence[str]) -> Source:
        """Do to new patients what `load` does to its own, for the columns that a saved model needs.

        They have no outcome, and may be in the prepared form already. Leave out a column that cannot be made.
        """
        return table


@attrs.frozen
class Validation(Plugin):
    kind = "validation"
    outcomes = ANY_OUTCOME
    # Whether it tests on later patients, or on those of other places, which the audit counts as external.
    external: ClassVar[Literal["none", "temporal", "geographic"]] = "none"

    def strata(self) -> Sequence[str]:
        """The columns that `split` will look up, as levels, in `cohort.groups`."""
        return ()

    def columns(self) -> Sequence[str]:
        """The columns that it will look up, as text, in `cohort.columns`. No glob matches them."""
        return ()

    def split(self, cohort: "Cohort", rng: np.random.Generator, quick: bool) -> list[Split]:
        """Every split, one of them `final`. The core refuses any that puts a patient on both sides."""
        raise NotImplementedError

    def describe(self, splits: Sequence[Split], cohort: "Cohort") -> str:
        """The design in a sentence, for the report."""
        return self.summary()
