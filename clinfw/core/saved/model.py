"""A final pipeline, ready for new patients."""

import os
import re
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import attrs
import numpy as np
import polars as pl

from clinfw.core.contracts.data import Features, Prediction
from clinfw.core.contracts.sources import Dataset, Source
from clinfw.core.errors import InputError, listing, suggest
from clinfw.core.pipeline import RAW, FittedPipeline
from clinfw.core.reading.ids import id_text
from clinfw.core.reading.reader import from_frame, read_table
from clinfw.core.saved.schema import Caution, Schema
from clinfw.core.workers import spread, worker_pool
from clinfw.stats.arrays import Array

# Rows are scored in blocks that stay in a processor's cache through all the transforms.
BLOCK_CELLS, BLOCK_ROWS = 2**18, 1024


@attrs.frozen(kw_only=True)
class About:
    name: str
    outcome: str  # in words
    horizon: float | None
    developed_on: str
    checksum: str  # of those patients' features
    synthetic: bool
    holds_patient_data: bool
    thresholds: Mapping[str, tuple[float, ...]]  # by calibrator


class Predicted(NamedTuple):
    table: pl.DataFrame  # the id, `risk`, and whatever else the model gives
    cautions: Sequence[Caution]
    notes: Sequence[str]


@attrs.frozen(eq=False, kw_only=True, repr=False)
class SavedModel:
    """It is also a scikit-learn classifier of the event, by the horizon if there is one. `fit` changes nothing."""

    about: About
    schema: Schema
    pipeline: FittedPipeline
    dataset: type[Dataset] | None = None  # if it prepares new patients
    calibrator: str = RAW  # the one whose risks are `risk`

    @property
    def name(self) -> str:
        return self.about.name + ("" if self.calibrator == RAW else f" + {self.calibrator}")

    def __repr__(self) -> str:
        return f"<Model {self.name}: {self.about.outcome}, developed on {self.about.developed_on}>"

    def calibrated(self, calibrator: str) -> Self:
        if calibrator not in (known := [RAW, *self.pipeline.calibrators]):
            raise InputError(f'The model has no calibrator "{calibrator}". {suggest(calibrator, known)}')
        return attrs.evolve(self, calibrator=calibrator)

    def apply(
        self,
        data: Any,
        *,
        id: str | None = None,
        sheet: str | None = None,
        encoding: str | None = None,
        decimal: str | None = None,
        codes: Sequence[str] = (),
    ) -> Predicted:
        """Score a file, a polars or pandas frame, or an array whose columns are `feature_names_in_`."""
        source, features, notes = self._read(data, sheet, encoding, decimal, codes)
        id = id or self.schema.id
        if id in source.frame.columns:
            # A workbook's whole numbers are floats, and patient 870 must not become 870.0.
            first = source.frame[id] if source.frame[id].dtype.is_integer() else id_text(source.frame[id])
        elif id != self.schema.id:
            raise InputError(f'id: there is no column "{id}". {suggest(str(id), source.frame.columns)}')
        else:
            first = pl.Series("row", np.arange(len(features)))
            notes += [f'There is no column "{id}", so rows are numbered from 0.'] * bool(id)
        cautions = list(self.schema.cautions(features))
        columns = self._columns(self.predictions(features)) | _caution_column(cautions, len(features))
        columns |= {"synthetic_model": np.ones(len(features), bool)} if self.about.synthetic else {}
        first = first.alias(f"{first.name}_id" if first.name in columns else first.name)
        return Predicted(pl.DataFrame({first.name: first, **columns}), cautions, notes)

    def predictions(self, features: Features) -> dict[str, Prediction]:
        """By calibrator, for features that the schema has read."""
        size = max(BLOCK_CELLS // len(features.names), BLOCK_ROWS)

        def block(start: int) -> dict[str, Prediction]:
            rows = slice(start, start + size)
            site = None if features.site is None else features.site[rows]
            return self.pipeline.predict(attrs.evolve(features, values=features.values[rows], site=site))

        if len(features) <= size:
            return block(0)
        with worker_pool(None) as pool:
            blocks = pool.submit(spread, block, range(0, len(features), size)).result()
        return {label: Prediction.join([made[label] for made in blocks]) for label in blocks[0]}

    def _read(
        self,
        data: Any,
        sheet: str | None = None,
        encoding: str | None = None,
        decimal: str | None = None,
        codes: Sequence[str] = (),
    ) -> tuple[Source, Features, list[str]]:
        if decimal not in (None, ".", ","):
            raise InputError(f'decimal: expected "." or ",", got "{decimal}".')
        decimal = decimal or (self.schema.decimal if isinstance(data, str | os.PathLike) else None)
        codes = *self.schema.codes, *([codes] if isinstance(codes, str) else codes)
        source = self._source(data, sheet, encoding or self.schema.encoding, decimal, codes)
        source = self.dataset.prepare(source, list(self.schema.names)) if self.dataset else source
        try:
            features, notes = self.schema.read(source, decimal)
        except InputError as error:
            advice = [_for_new_patients(problem, source, decimal) for problem in error.problems]
            raise InputError(*advice) from None
        return source, features, [*source.notes, *notes]

    def _source(
        self, data: Any, sheet: str | None, encoding: str | None, decimal: str | None, codes: Sequence[str]
    ) -> Source:
        names = list(self.schema.names)
        if isinstance(data, str | os.PathLike):
            words = {*self.schema.levels, *self.schema.recode}
            numbers = [name for name in names if name not in words and decimal != ","]
            source = read_table(Path(data).expanduser(), names[0], sheet, codes, numbers, encoding)
        elif isinstance(data, np.ndarray | list):
            array = np.asarray(data, dtype=None if isinstance(data, np.ndarray) else object)
            if array.ndim != 2 or array.shape[1] != len(names):
                raise InputError(f"Expected a column for each of {listing(names)}, got the shape {array.shape}.")
            cells = array if array.dtype.kind in "biuf" else np.where(array == None, "", array).astype(str)  # noqa: E711
            source = Source(frame=pl.DataFrame(dict(zip(names, cells.T, strict=True))), title="The array")
        else:
            source = Source(frame=from_frame(data), title="The table")
        if source.frame.is_empty():
            raise InputError(f"{source.title} has no rows.")
        return source

    def _columns(self, made: Mapping[str, Prediction]) -> dict[str, Any]:
        """The chosen calibrator's columns, then what each of the others adds."""
        own = made[self.calibrator]
        columns: dict[str, Any] = own.columns()
        columns |= {f"at_least_{cut:.6g}": own.risk >= cut for cut in self.about.thresholds.get(self.calibrator, ())}
        for label, other in made.items():
            if label not in (RAW, self.calibrator):
                added = other.columns()
                if other.set is not None:  # a conformal calibrator leaves the risks as they are
                    del added["risk"]
                columns |= {f"{name}_{label}" if name in columns else name: part for name, part in added.items()}
        return columns

    # scikit-learn's interface

    @property
    def classes_(self) -> Array:
        return np.array([0, 1])

    @property
    def feature_names_in_(self) -> Array:
        return self.schema.names

    @property
    def n_features_in_(self) -> int:
        return len(self.schema.names)

    def predict_proba(self, X: Any) -> Array:
        features = self._read(X)[1]
        if cautions := [str(one) for one in self.schema.cautions(features) if one.grave]:
            warnings.warn(" ".join(cautions[:5]), stacklevel=2)
        risk = self.predictions(features)[self.calibrator].risk
        return np.column_stack([1 - risk, risk])

    def predict(self, X: Any) -> Array:
        """1 where the risk is at least the model's first threshold, or 0.5 if it has none."""
        return (self.predict_proba(X)[:, 1] >= (*self.about.thresholds.get(self.calibrator, ()), 0.5)[0]).astype(int)

    def fit(self, X: Any, y: Any = None, **_: Any) -> Self:
        return self

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {}

    def __sklearn_clone__(self) -> Self:
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        takes = InputTags(allow_nan=True, categorical=True, string=True)
        return Tags(
            "classifier", TargetTags(False), classifier_tags=ClassifierTags(multi_class=False), input_tags=takes
        )


def _for_new_patients(problem: str, source: Source, decimal: str | None) -> str:
    """The reader's advice is about a spec, and there is none here."""
    problem = re.sub(r"(, or list it under| See `recode`| If its values are| List it under).*", "", problem)
    problem = problem.removesuffix(".").replace("`dataset.decimal`", "--decimal") + "." * (problem[-1] != "?")
    if decimal and re.search("is not a (plain )?number|holds words|different texts", problem):
        problem += f' The decimal mark is taken to be "{decimal}"; see --decimal.'
    if any(f'"{name}"' in problem for name in source.labels):
        problem += " It has value labels; to read its numbers instead, name it with --codes."
    return problem


def _caution_column(cautions: Sequence[Caution], rows: int) -> dict[str, pl.Series]:
    """Each row's first caution other than a missing value, so that whoever reads the risks alone still sees it."""
    if not (grave := [caution for caution in cautions if caution.grave]):
        return {}
    first = np.full(rows, len(grave))
    for i, caution in reversed(list(enumerate(grave))):
        first[caution.rows] = i
    return {
        "caution": pl.Series([*(f"{one.column}: {one.what}".removeprefix(": ") for one in grave), None]).gather(first)
    }
