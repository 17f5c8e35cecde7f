from collections.abc import Mapping, Sequence
from typing import Any, Self

import attrs
import numpy as np

from clinfw import Explained, Features, HazardModel, Problem, Shap, State, spread, within
from clinfw.plugins.models.tree_shap import forest_shap
from clinfw.stats import trees
from clinfw.stats.arrays import Array, logit
from clinfw.stats.cox import hazard_at, log_baseline
from clinfw.stats.smoothing import smoothed


@attrs.frozen(kw_only=True)
class HazardForest(HazardModel):
    """Extremely randomised trees whose leaves multiply the cohort's hazard by their observed over expected events.

    Unlike `survival_forest` it takes hazards to be proportional, is quick, and needs no extra.
    """

    name = "hazard_forest"
    requires = ("sklearn.tree",)
    takes_weights = True

    trees: int = attrs.field(default=200, validator=within(1, 10_000))
    min_leaf: int = attrs.field(default=10, validator=within(1))
    feature_share: float | None = attrs.field(default=None, validator=within(0, 1, ends="(]"))

    def default_search(self, rows: int, columns: int) -> Mapping[str, Sequence[Any]]:
        return {"min_leaf": (max(20, rows // 100), max(6, rows // 400))}

    @classmethod
    def fit_hazards(cls, jobs: Sequence[tuple[Problem, Sequence[Self]]]) -> list[list[State]]:
        return spread(lambda job: [candidate.fit_hazard(job[0]) for candidate in job[1]], jobs)

    def fit_hazard(self, problem: Problem) -> State:
        (time, cause, horizon), columns = problem.outcome.follow_up, problem.x.shape[1]
        knots, baseline = log_baseline(time, cause == 1, problem.weights, np.zeros((1, len(time))), True)
        expected = np.r_[0, np.exp(baseline[0])][np.searchsorted(knots, time, "right")]
        # Each row enters with its expected events as one class, and again with its event as the other.
        rows = np.r_[np.arange(len(time)), np.flatnonzero(cause)]
        weights, seen = problem.weights[rows] * np.r_[expected, cause[cause > 0]], np.arange(len(rows)) >= len(time)
        tried = max(1, int(self.feature_share * columns if self.feature_share else columns**0.5))
        settings = {"min_leaf": self.min_leaf, "tried": tried, "seed": problem.seed}
        grown = trees.grow(problem.x[rows], seen, [weights] * self.trees, random_cuts=True, **settings)
        kept = {"knots": knots[knots <= horizon], "baseline": baseline[:, knots <= horizon]}
        return trees.flatten(grown, lambda leaves: leaves[:, 0, 0]) | kept

    def hazard(self, fitted: State, features: Features, times: Array) -> Array:
        share = smoothed(trees.average(fitted, features.values, fitted["values"]), len(fitted["roots"]), 0.5)
        return hazard_at(times, fitted["knots"], fitted["baseline"], logit(share)[None])[0]

    def shap(self, fitted: State, rows: Explained) -> Shap:
        own = fitted["causes"][0]
        low, high = smoothed(np.arange(2), len(own["roots"]), 0.5)
        return forest_shap(own, rows, self.scale_of(fitted, "HR / (1 + HR)"), low, high - low)
