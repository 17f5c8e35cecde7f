from collections.abc import Mapping, Sequence
from typing import Any, Self

import attrs
import numpy as np

from clinfw import Explained, Features, HazardModel, Problem, Shap, State, spread, within
from clinfw.core.contracts.explaining import RISK
from clinfw.plugins.models.tree_shap import forest_shap
from clinfw.stats import trees
from clinfw.stats.arrays import Array

# A tree stores a curve at every node, so times are rounded up to about this many on each side of the horizon.
TIMES = 40


@attrs.frozen(kw_only=True)
class SurvivalForest(HazardModel):
    """A random survival forest with log-rank splits (Ishwaran et al., 2008), from the extra `forests`.

    `feature_share` is the share tried at each split; by default, the square root of their number is.
    """

    name = "survival_forest"
    requires = ("sksurv.ensemble",)

    trees: int = attrs.field(default=100, validator=within(1, 10_000))
    min_leaf: int = attrs.field(default=15, validator=within(1))
    feature_share: float | None = attrs.field(default=None, validator=within(0, 1, ends="(]"))

    def default_search(self, rows: int, columns: int) -> Mapping[str, Sequence[Any]]:
        return {"min_leaf": (max(20, rows // 50), max(6, rows // 200))}

    @classmethod
    def fit_hazards(cls, jobs: Sequence[tuple[Problem, Sequence[Self]]]) -> list[list[State]]:
        return spread(lambda job: [candidate.fit_hazard(job[0]) for candidate in job[1]], jobs)

    def fit_hazard(self, problem: Problem) -> State:
        from sksurv.ensemble import RandomSurvivalForest

        time, cause, horizon = problem.outcome.follow_up
        sides = (side for side in (time[time <= horizon], time[time > horizon]) if len(side))
        quantiles = (np.quantile(side, np.linspace(0, 1, TIMES), method="higher") for side in sides)
        grid = np.unique(np.concatenate([problem.outcome.times, *quantiles]))
        forest = RandomSurvivalForest(
            self.trees,
            min_samples_leaf=self.min_leaf,
            max_features=self.feature_share or "sqrt",
            random_state=problem.seed,
        ).fit(problem.x, np.rec.fromarrays([cause == 1, grid[np.searchsorted(grid, time)]]))
        kept = forest.unique_times_ <= horizon
        arrays = trees.flatten([tree.tree_ for tree in forest.estimators_], lambda leaves: leaves[:, kept, 1])
        return arrays | {"knots": forest.unique_times_[kept]}

    def hazard(self, fitted: State, features: Features, times: Array) -> Array:
        survival = np.insert(fitted["values"], 0, 1, axis=1)[:, np.searchsorted(fitted["knots"], times, "right")]
        return -np.log(np.maximum(trees.average(fitted, features.values, survival), 1e-20))

    def shap(self, fitted: State, rows: Explained) -> Shap:
        own = fitted["causes"][0]
        at_horizon = np.insert(own["values"], 0, 1, axis=1)[:, -1]
        scale = RISK if len(fitted["causes"]) == 1 else self.scale_of(fitted, "1 - survival")
        return forest_shap(own | {"values": at_horizon}, rows, scale, 1, -1)
