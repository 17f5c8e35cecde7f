"""Forests of scikit-learn's trees, for the event by the horizon."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, Self

import attrs
import numpy as np

from clinfw import Explained, Features, Model, Problem, Shap, State, spread, within
from clinfw.core.contracts.explaining import RISK
from clinfw.plugins.models.tree_shap import forest_shap
from clinfw.stats import trees
from clinfw.stats.arrays import Array
from clinfw.stats.folds import resample
from clinfw.stats.smoothing import smoothed


@attrs.frozen(kw_only=True)
class _Forest(Model[State]):
    requires = ("sklearn.tree",)
    takes_weights = True
    random_cuts: ClassVar[bool]

    trees: int = attrs.field(default=200, validator=within(1, 10_000))
    min_leaf: int = attrs.field(default=3, validator=within(1))
    feature_share: float | None = attrs.field(default=None, validator=within(0, 1, ends="(]"))

    def draws(self, patients: int, count: int, rng: np.random.Generator) -> Array:
        """How often each patient is given to each of `count` trees, [count, patients]."""
        raise NotImplementedError

    def tree_weights(self, problem: Problem) -> Iterator[Array]:
        """How much each row counts, for each tree.

        A leaf with one outcome ignores its weights, so small leaves would overstate the risk under censoring.
        Each tree therefore sees a part of the outcome with the lighter weights, scaled up to match the other.
        """
        rng, (ids, patient) = np.random.default_rng(problem.seed), np.unique(problem.patients, return_inverse=True)
        y, weights = problem.y.astype(int), problem.weights
        typical = np.bincount(y, weights)[y] / np.bincount(y)[y]
        chance = typical / typical.max()
        # In blocks: one draw a tree is slow for a small cohort, and all at once is large for a big one.
        block = max(1, trees.BLOCK_CELLS // len(y))
        for start in range(0, self.trees, block):
            counts = self.draws(len(ids), min(block, self.trees - start), rng)
            whole = counts.take(patient, axis=1) * weights
            thinned = whole * (rng.random(counts.shape).take(patient, axis=1) < chance) / chance
            yield from np.where(thinned.any(axis=1, keepdims=True), thinned, whole)

    @classmethod
    def fit_batch(cls, jobs: Sequence[tuple[Problem, Sequence[Self]]]) -> list[list[State]]:
        return spread(lambda job: [candidate.fit(job[0]) for candidate in job[1]], jobs)

    def fit(self, problem: Problem) -> State:
        columns = problem.x.shape[1]
        grown = trees.grow(
            problem.x,
            problem.y,
            self.tree_weights(problem),
            min_leaf=self.min_leaf,
            tried=max(1, int(self.feature_share * columns if self.feature_share else columns**0.5)),
            random_cuts=self.random_cuts,
            seed=problem.seed,
        )
        rate = float(np.average(problem.y, weights=problem.weights))
        return trees.flatten(grown, lambda leaves: leaves[:, 0, 0]) | {"rate": rate}

    def predict(self, fitted: State, features: Features) -> Array:
        share = trees.average(fitted, features.values, fitted["values"])
        return smoothed(share, len(fitted["roots"]), fitted["rate"])

    def shap(self, fitted: State, rows: Explained) -> Shap:
        low, high = smoothed(np.arange(2), len(fitted["roots"]), fitted["rate"])
        return forest_shap(fitted, rows, RISK, low, high - low)


@attrs.frozen(kw_only=True)
class RandomForest(_Forest):
    """A random forest (Breiman, 2001), each tree grown on a bootstrap resample of whole patients.

    `feature_share` is the share tried at each split; by default, the square root of their number is.
    """

    name = "random_forest"
    random_cuts = False

    def default_search(self, rows: int, columns: int) -> Mapping[str, Sequence[Any]]:
        return {"min_leaf": (max(10, rows // 100), max(2, rows // 500))}

    def draws(self, patients: int, count: int, rng: np.random.Generator) -> Array:
        return resample(patients, count, rng)


@attrs.frozen(kw_only=True)
class ExtraTrees(_Forest):
    """Extremely randomised trees (Geurts et al., 2006): each sees every row, and picks the best of random cuts.

    `feature_share` is the share tried at each split; by default, the square root of their number is.
    """

    name = "extra_trees"
    random_cuts = True

    def default_search(self, rows: int, columns: int) -> Mapping[str, Sequence[Any]]:
        return {"min_leaf": (max(8, rows // 200), max(2, rows // 1000))}

    def draws(self, patients: int, count: int, rng: np.random.Generator) -> Array:
        return np.ones((count, patients))
