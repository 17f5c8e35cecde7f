"""Support vector machines. Their margins become risks through folds of whole patients."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from clinfw import Linear, Problem, SklearnModel, State, positive, within
from clinfw.plugins.models.limits import refuse_above
from clinfw.stats.arrays import Array, linear_predictor

BLOCK_CELLS = 2**20


@attrs.frozen(kw_only=True)
class LinearSVM(SklearnModel):
    """A linear support vector machine. It minimises the mean squared hinge loss plus penalty / 2 * sum(b^2)."""

    name = "linear_svm"
    requires = ("sklearn.svm",)
    savable = True

    penalty: float = attrs.field(default=0.1, validator=positive)

    def default_search(self, rows: int, columns: int) -> Mapping[str, Sequence[Any]]:
        return {"penalty": [float(f"{value:.2g}") for value in np.geomspace(max(columns, 10), 1 / rows, 5)]}

    def estimator(self, problem: Problem) -> Any:
        from sklearn.svm import LinearSVC

        # The dual solver draws from a generator that all threads share, so its fits would depend on `--jobs`.
        # liblinear penalises the intercept too, and the scaling all but spares it.
        return LinearSVC(C=1 / (self.penalty * problem.weights.sum()), dual=False, intercept_scaling=10)

    def keep(self, estimator: Any, problem: Problem) -> State:
        return {"coef": estimator.coef_[0], "offset": float(estimator.intercept_[0])}

    def score(self, learned: State, x: Array) -> Array:
        return linear_predictor(x, learned["coef"]) + learned["offset"]

    def linear(self, fitted: State) -> Linear:
        slope, learned = fitted["slope"], fitted["learned"]
        return Linear(fitted["intercept"] + slope * learned["offset"], slope * learned["coef"])


@attrs.frozen(kw_only=True)
class RBFSVM(SklearnModel):
    """A support vector machine with a Gaussian kernel. Its fit holds the features of some training patients.

    The kernel is exp(-gamma * squared distance / the features' total variance). `cost` is libsvm's C.
    """

    name = "rbf_svm"
    requires = ("sklearn.svm", "sklearn.metrics.pairwise")
    holds_rows = True
    savable = True

    cost: float = attrs.field(default=1.0, validator=positive)
    gamma: float = attrs.field(default=1.0, validator=positive)
    max_rows: int = attrs.field(default=5000, validator=within(1))

    def default_search(self, rows: int, columns: int) -> Mapping[str, Sequence[Any]]:
        refuse_above(self.max_rows, rows, self.name)
        return {"gamma": (0.2, 1.0), "cost": (0.3, 1.5, 8.0)}

    def estimator(self, problem: Problem) -> Any:
        from sklearn.svm import SVC

        return SVC(C=self.cost, gamma=self.gamma / (float(problem.x.var(axis=0).sum()) or 1.0))

    def keep(self, estimator: Any, problem: Problem) -> State:
        vectors = {"vectors": estimator.support_vectors_, "coef": estimator.dual_coef_[0]}
        return vectors | {"offset": float(estimator.intercept_[0]), "gamma": estimator.gamma}

    def score(self, learned: State, x: Array) -> Array:
        from sklearn.metrics.pairwise import rbf_kernel

        vectors = learned["vectors"]
        blocks = np.array_split(x, -(-len(x) * len(vectors) // BLOCK_CELLS))
        margins = [rbf_kernel(block, vectors, learned["gamma"]) @ learned["coef"] for block in blocks]
        return np.concatenate(margins) + learned["offset"]
