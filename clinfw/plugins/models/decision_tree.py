from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from clinfw import Explained, Problem, Shap, SklearnModel, State, within
from clinfw.core.contracts.explaining import LOG_ODDS
from clinfw.plugins.models.tree_shap import forest_shap
from clinfw.stats import trees
from clinfw.stats.arrays import Array, logit
from clinfw.stats.smoothing import smoothed


@attrs.frozen(kw_only=True)
class DecisionTree(SklearnModel):
    """One classification tree with Gini splits. Each leaf's risk is drawn a little towards the overall rate."""

    name = "decision_tree"
    requires = ("sklearn.tree",)
    savable = True

    max_depth: int = attrs.field(default=3, validator=within(1, 100))
    min_leaf: int = attrs.field(default=10, validator=within(1))

    def default_search(self, rows: int, columns: int) -> Mapping[str, Sequence[Any]]:
        return {"max_depth": (1, 2, 3, 4, 6), "min_leaf": sorted({max(5, rows // 20), max(5, rows // 100)})[::-1]}

    def estimator(self, problem: Problem) -> Any:
        from sklearn.tree import DecisionTreeClassifier

        return DecisionTreeClassifier(max_depth=self.max_depth, min_samples_leaf=self.min_leaf)

    def keep(self, estimator: Any, problem: Problem) -> State:
        tree, rate = estimator.tree_, float(np.average(problem.y, weights=problem.weights))
        sizes = tree.weighted_n_node_samples[tree.children_left < 0]
        return trees.flatten([tree], lambda leaves: logit(smoothed(leaves[:, 0, 1], sizes, rate)))

    def score(self, learned: State, x: Array) -> Array:
        return trees.average(learned, x, learned["values"])

    def shap(self, fitted: State, rows: Explained) -> Shap:
        return forest_shap(fitted["learned"], rows, LOG_ODDS)
