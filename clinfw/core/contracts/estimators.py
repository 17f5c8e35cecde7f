"""The base of models that wrap a scikit-learn classifier or pipeline."""

import inspect
from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, ClassVar

import attrs
import numpy as np

from clinfw.core.contracts.data import Problem
from clinfw.core.contracts.learners import State
from clinfw.core.contracts.scores import ScoreModel, patient_folds
from clinfw.core.errors import FitError, listing
from clinfw.core.libraries import importing
from clinfw.stats.arrays import Array, distinct, logit


@attrs.frozen(kw_only=True)
class SklearnModel(ScoreModel):
    """Write `estimator`. It is seeded, weighted, held to one thread, and kept from splitting a patient.

    To be savable, also write `keep` and `score`, so that the fit is plain data.
    """

    requires: ClassVar[tuple[str, ...]] = ("sklearn",)
    savable: ClassVar[bool] = False
    takes_weights = True  # rows are resampled here, if the estimator takes none
    # Whether to distrust `predict_proba`, and learn risks from held-out patients as for a classifier without it.
    calibrate: ClassVar[bool] = False

    def imports(self) -> tuple[str, ...]:
        return "sklearn.base", "sklearn.pipeline", "sklearn.utils.validation", *self.requires

    def estimator(self, problem: Problem) -> Any:
        """An unfitted classifier. `problem` is there for settings that depend on its size."""
        raise NotImplementedError(f"{self.name} has no `estimator`")

    def keep(self, estimator: Any, problem: Problem) -> State:
        """What `score` needs of the fitted estimator."""
        return {"estimator": estimator}

    def fit_score(self, problem: Problem) -> State:
        from sklearn.base import clone

        with importing():  # `estimator` often imports what `requires` does not list
            estimator = clone(self.estimator(problem))
        routes = _weight_routes(estimator)
        if routes is None:
            problem = problem.unweighted()
        mended = _mend(estimator, problem)
        weights = {} if routes is None or (problem.weights == 1).all() else dict.fromkeys(routes, problem.weights)
        with one_thread():
            # A copy, because other fits share the matrix and a step may work in place.
            estimator.fit(problem.x.copy(), problem.y.astype(int), **weights)
        return self.keep(estimator, problem) | {"mended": mended, "has_risks": hasattr(estimator, "predict_proba")}

    def gives_log_odds(self, learned: State) -> bool:
        return learned["has_risks"] and not self.calibrate

    def score(self, learned: State, x: Array) -> Array:
        estimator, trusted = learned["estimator"], self.gives_log_odds(learned)
        with one_thread():
            if not trusted and hasattr(estimator, "decision_function"):
                return np.ravel(estimator.decision_function(x.copy()))
            if not learned["has_risks"]:
                raise FitError(f"{self.name} needs an estimator with `predict_proba` or `decision_function`.")
            odds = logit(estimator.predict_proba(x.copy())[:, 1].astype(float))
        # Risks at or near 0 and 1 would otherwise decide the whole curve.
        return odds if trusted else np.arcsinh(odds)

    def notes(self, fitted: State) -> list[str]:
        mended = fitted["learned"]["mended"]
        changed = f"{self.name} would have split rows and not patients, so these were replaced: {listing(mended)}."
        return super().notes(fitted) + ([changed] if mended else [])


def one_thread() -> AbstractContextManager[Any]:
    """OpenMP's limit belongs to the thread that sets it, so the pool's does not reach its workers."""
    return _openmp().limit(limits=1)


@cache
def _openmp() -> Any:
    import sklearn  # noqa: F401  (only libraries that are loaded can be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="openmp")


def _steps(estimator: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The estimators that are handed all the rows, in their order, with their prefixes: it, or a pipeline's steps."""
    from sklearn.pipeline import Pipeline

    if type(estimator) is Pipeline:  # a subclass may resample between its steps
        for name, step in estimator.steps:
            yield from _steps(step, f"{prefix}{name}__")
    elif hasattr(estimator, "fit"):
        yield prefix, estimator


def _weight_routes(estimator: Any) -> list[str] | None:
    """The arguments of `fit` that take the weights. None if any part would ignore them."""
    from sklearn.utils.validation import has_fit_parameter

    steps = dict(_steps(estimator))
    parts = [part for step in steps.values() for part in (step, *step.get_params().values()) if hasattr(part, "fit")]
    weighted = all(has_fit_parameter(part, "sample_weight") for part in parts)
    return [f"{prefix}sample_weight" for prefix in steps] if weighted else None


def _mend(estimator: Any, problem: Problem) -> list[str]:
    """Set seeds and threads, and replace whatever splits by rows. Returns the names of those last settings."""
    settings, outer, plain, mended = estimator.get_params(), dict(_steps(estimator)), {}, dict[str, Any]()
    for key, value in settings.items():
        path, _, name = key.rpartition("__")
        owner, prefix = settings.get(path, estimator), key.removesuffix(name)
        if name == "random_state":
            plain[key] = problem.seed
        elif name == "n_jobs" and (value or not type(owner).__module__.startswith("sklearn.")):
            plain[key] = 1  # None is one thread in scikit-learn, and all of them in the boosting libraries
        elif name == "cv" and prefix in outer:
            mended[key] = patient_folds(problem)
        elif name == "cv" and distinct(problem.patients) < len(problem.y):
            raise FitError(
                f"`{key}` would split a patient's rows, and is nested too deep to be given folds of whole patients. "
                "Make that estimator the outermost, or a step of a pipeline."
            )
        elif name == "early_stopping" and value:
            mended[key] = False
        elif name == "n_iter_no_change" and value and f"{prefix}early_stopping" not in settings:
            mended[key] = None
        elif name == "probability" and value is True:
            mended[key] = inspect.signature(type(owner)).parameters[name].default  # False is deprecated too
    estimator.set_params(**plain, **mended)
    return list(mended)
