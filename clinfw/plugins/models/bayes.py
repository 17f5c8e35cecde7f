from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from clinfw import Problem, SklearnModel, State, positive
from clinfw.stats.arrays import Array
from clinfw.stats.smoothing import tamed


@attrs.frozen(kw_only=True)
class NaiveBayes(SklearnModel):
    """Gaussian naive Bayes, calibrated on held-out patients because it counts correlated features twice.

    `smoothing` is the share of the largest variance that is added to each.
    """

    name = "naive_bayes"
    requires = ("sklearn.naive_bayes",)
    savable = calibrate = True

    smoothing: float = attrs.field(default=0.1, validator=positive)

    def default_search(self, rows: int, columns: int) -> Mapping[str, Sequence[Any]]:
        return {"smoothing": (3.0, 0.3, 0.03)}

    def estimator(self, problem: Problem) -> Any:
        from sklearn.naive_bayes import GaussianNB

        return GaussianNB(var_smoothing=self.smoothing)

    def keep(self, estimator: Any, problem: Problem) -> State:
        # No variance is left where an inner fold's features are all constant.
        return {"means": estimator.theta_, "variances": estimator.var_ if estimator.epsilon_ else estimator.var_ + 1}

    def score(self, learned: State, x: Array) -> Array:
        classes = zip(learned["means"], learned["variances"], strict=True)
        spared, event = ((x - mean) ** 2 @ (1 / variance) + np.log(variance).sum() for mean, variance in classes)
        return tamed((spared - event) / 2, x.shape[1])
