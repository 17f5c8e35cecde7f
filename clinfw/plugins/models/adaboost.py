from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from clinfw import Problem, SklearnModel, State
from clinfw.plugins.models.boosting import share
from clinfw.plugins.models.staged import Staged
from clinfw.stats import trees
from clinfw.stats.arrays import Array


@attrs.frozen(kw_only=True)
class AdaBoost(Staged, SklearnModel):
    """Discrete AdaBoost, read as an additive model of the log-odds (Friedman, Hastie and Tibshirani, 2000).

    The library's `predict_proba` averages the votes, which holds every risk between 0.12 and 0.88.
    Here they are summed, from the overall log-odds.
    """

    name = "adaboost"
    requires = ("sklearn.ensemble", "sklearn.tree")

    max_depth: int = attrs.field(default=1, validator=attrs.fields(Staged).max_depth.validator)
    learning_rate: float = attrs.field(default=0.5, validator=share)

    def default_search(self, rows: int, columns: int) -> Mapping[str, Sequence[Any]]:
        return {**super().default_search(rows, columns), "max_depth": (1,), "rounds": (2, 5, 10, 25, 50, 100)}

    def estimator(self, problem: Problem) -> Any:
        from sklearn.ensemble import AdaBoostClassifier
        from sklearn.tree import DecisionTreeClassifier

        tree = DecisionTreeClassifier(max_depth=self.max_depth, max_features=self.feature_share)
        return AdaBoostClassifier(tree, n_estimators=self.rounds, learning_rate=self.learning_rate)

    def fit_score(self, problem: Problem) -> State:
        # Under the exponential loss, to start from the overall log-odds is to give both outcomes one total weight.
        y, weights = problem.y, problem.weights
        odds = weights[y].sum() / weights[~y].sum()
        learned = super().fit_score(attrs.evolve(problem, weights=weights * np.where(y, 1, odds)))
        return learned | {"offset": float(np.log(odds))}

    def keep(self, estimator: Any, problem: Problem) -> State:
        grown, votes = [tree.tree_ for tree in estimator.estimators_], iter(estimator.estimator_weights_)
        return trees.flatten(grown, lambda leaves: next(votes) * (2 * leaves[:, 0].argmax(axis=1) - 1))

    def score(self, learned: State, x: Array) -> Array:
        return self.total(learned, x)
