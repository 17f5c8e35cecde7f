"""A pipeline as specified, with one choice of its settings, and as fitted."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal

import attrs
import numpy as np

from clinfw.core.contracts.data import Features, Prediction
from clinfw.core.contracts.learners import Calibrator, Learner, Model, Transform
from clinfw.core.contracts.metric import Metric
from clinfw.core.contracts.plugin import within
from clinfw.core.errors import FitError, cause
from clinfw.stats.arrays import Array, cloglog

MAX_CANDIDATES = 10_000
SELECTED = "selected"  # the model that picks among the others
RAW = "none"  # the calibrator of risks as the model gives them


@attrs.frozen(kw_only=True)
class Range:
    """The numbers from `low` to `high`. A grid search takes `steps` of them."""

    low: float
    high: float
    log: bool = False
    steps: int = attrs.field(default=10, validator=within(2, MAX_CANDIDATES))

    def __attrs_post_init__(self) -> None:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("`low` must be below `high`, and above 0 if `log` is true.")

    @property
    def whole(self) -> bool:
        return isinstance(self.low, int) and isinstance(self.high, int)

    def at(self, share: float) -> float:
        low, high = self.low, self.high
        value = low * (high / low) ** share if self.log else low + (high - low) * share
        return round(value) if self.whole else min(max(float(f"{value:.12g}"), low), high)

    def grid(self) -> list[float]:
        return list(dict.fromkeys(self.at(i / (self.steps - 1)) for i in range(self.steps)))


Domain = Sequence[Any] | Range


@attrs.frozen(kw_only=True)
class Tuning:
    search: Literal["grid", "random", "optuna"] = "grid"
    trials: int = attrs.field(default=30, validator=within(1, MAX_CANDIDATES))


@attrs.frozen(eq=False)
class Step:
    plugin: Learner[Any]
    fixed: tuple[str, ...]  # the parameters that the spec sets
    tune: Mapping[str, Domain]


@attrs.frozen(eq=False, kw_only=True)
class Pipeline:
    model: str
    feature_set: str
    features: tuple[str, ...]  # names and globs
    steps: tuple[Step, ...]  # transforms, then the model
    tuning: Tuning
    objective: Metric
    members: tuple["Pipeline", ...] = ()  # of an ensemble, whose only step is its model

    @property
    def leaves(self) -> tuple["Pipeline", ...]:
        """The pipelines that are fitted to the cohort's features."""
        return self.members or (self,)

    @property
    def plugins(self) -> list[Learner[Any]]:
        """Of its own steps, then of its members'."""
        return [step.plugin for pipeline in (self, *self.members) for step in pipeline.steps]

    def imports(self) -> list[str]:
        """The modules that tuning and fitting it will import."""
        modules = [module for plugin in (*self.plugins, self.objective) for module in plugin.imports()]
        searches = {pipeline.tuning.search for pipeline in (self, *self.members)}
        return [*modules, "optuna"] if "optuna" in searches else modules

    @property
    def gives_curves(self) -> bool:
        return any(leaf.learner.gives_curves for leaf in self.leaves)

    @property
    def fixed(self) -> bool:
        """Whether it learns nothing from the cohort, as a published equation does not."""
        return self.model != SELECTED and bool(self.learner.inputs())

    @property
    def learner(self) -> Model[Any]:
        assert isinstance(self.steps[-1].plugin, Model)
        return self.steps[-1].plugin


@attrs.frozen(eq=False)
class Candidate:
    """A pipeline with a value for every parameter."""

    plugins: tuple[Learner[Any], ...]
    values: tuple[Mapping[str, Any], ...]  # each step's searched parameters
    keys: tuple[str, ...] = attrs.field(init=False)  # equal keys mean equal steps, which share a fit

    @keys.default
    def _keys(self) -> tuple[str, ...]:
        return tuple(repr(sorted(values.items())) for values in self.values)

    @property
    def settings(self) -> dict[str, Any]:
        """The searched values, with a transform's named as in "pca.components"."""
        settings: dict[str, Any] = {}
        for step, (plugin, values) in enumerate(zip(self.plugins, self.values, strict=True)):
            for name, value in values.items():
                key = name if isinstance(plugin, Model) else f"{plugin.name}.{name}"
                settings[f"{key} (step {step + 1})" if key in settings else key] = value
        return settings


@attrs.frozen(eq=False)
class FittedPipeline:
    transforms: tuple[tuple[Transform[Any], Any], ...]
    model: tuple[Model[Any], Any]
    calibrators: Mapping[str, tuple[Calibrator[Any], Any]] = attrs.Factory(dict)
    members: Mapping[str, "FittedPipeline"] = attrs.Factory(dict)  # of an ensemble, by label

    @property
    def steps(self) -> list[tuple[Any, Any]]:
        """Each plugin with its fit: its own, then its members'."""
        inside = (step for member in self.members.values() for step in member.steps)
        return [*self.transforms, self.model, *self.calibrators.values(), *inside]

    def predict(self, features: Features, faults: dict[str, str] | None = None) -> dict[str, Prediction]:
        """The raw prediction, and each calibrator's. Given `faults`, a calibrator that fails is noted there."""
        parts = {label: member.predict(features)[RAW] for label, member in self.members.items()}
        if parts:
            features = as_features({label: part.risk for label, part in parts.items()})
        model, fitted = self.model
        raw = Prediction.of(model.predict(fitted, self.transformed(features)))
        check_risks(raw.risk, (len(features),), model.name)
        return self.calibrate(_with_curve(raw, list(parts.values())), faults)

    def transformed(self, features: Features) -> Features:
        for transform, fitted in self.transforms:
            features = transform.apply(fitted, features)
        return features

    def sources(self, features: Features) -> Array | None:
        """The original column of each that the model is given. None if any may depend on several."""
        if self.members or not all(transform.columnwise for transform, _ in self.transforms):
            return None
        features, origin = features.take(np.arange(1)), {name: j for j, name in enumerate(features.names)}
        for transform, fitted in self.transforms:
            made, features = transform.sources(fitted, features), transform.apply(fitted, features)
            # A made name that the table also has could be either column.
            if made.keys() & origin.keys() or not all(made.get(name, name) in origin for name in features.names):
                return None
            origin = {name: origin[made.get(name, name)] for name in features.names}
        return np.array(list(origin.values())) if len(origin) == len(features.names) else None

    def risk(self, features: Features) -> Array:
        """The raw risk alone, which spares the curves and the calibrators."""
        if self.members:
            features = as_features({label: member.risk(features) for label, member in self.members.items()})
        model, fitted = self.model
        risk = model.predict_batch([model], [fitted], self.transformed(features))[0]
        check_risks(risk, (len(features),), model.name)
        return risk

    def calibrate(self, raw: Prediction, faults: dict[str, str] | None = None) -> dict[str, Prediction]:
        predictions = {RAW: raw}
        for label, (calibrator, fitted) in self.calibrators.items():
            with noting_fault(label, faults):
                prediction = Prediction.of(calibrator.apply(fitted, raw.risk))
                check_risks(prediction.risk, raw.risk.shape, calibrator.name)
                predictions[label] = prediction
        return predictions


def as_features(risks: Mapping[str, Array]) -> Features:
    return Features(np.array(list(risks.values())).T, np.array(list(risks), dtype=object))


def _with_curve(own: Prediction, members: Sequence[Prediction]) -> Prediction:
    """The members' mean curve, with its hazard scaled so that it ends at the ensemble's risk."""
    if not (curves := [member.curve for member in members if member.curve is not None]):
        return own
    hazard = np.exp(cloglog(np.mean(curves, axis=0)))
    curve = 1 - (1 - own.risk[:, None]) ** (hazard / hazard[:, -1:])
    return attrs.evolve(own, curve=curve, times=next(one.times for one in members if one.curve is not None))


@contextmanager
def noting_fault(label: str, faults: dict[str, str] | None) -> Iterator[None]:
    """One calibrator's fault must not cost the raw risks, or the other calibrators."""
    try:
        yield
    except Exception as error:
        if faults is None:
            raise
        faults[label] = cause(error)


def check_risks(risk: Array, shape: tuple[int, ...], name: str) -> None:
    if np.shape(risk) != shape:
        raise FitError(f"{name} must give one risk a row: expected shape {shape}, got {np.shape(risk)}.")
    if not ((risk >= 0) & (risk <= 1)).all():
        raise FitError(f"{name} gave risks that are NaN, or outside 0 to 1.")
