"""Discriminant analysis with each covariance shrunk towards a sphere, as scikit-learn's `shrinkage` does.

scikit-learn shrinks only a features x features matrix, and takes no weights, so the arithmetic is here.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from clinfw import Linear, Problem, ScoreModel, State, within
from clinfw.stats.arrays import Array, linear_predictor
from clinfw.stats.smoothing import tamed
from clinfw.stats.spectrum import principal_axes


@attrs.frozen(kw_only=True)
class _Discriminant(ScoreModel):
    takes_weights = True

    shrinkage: float = attrs.field(default=0.5, validator=within(1e-6, 1))

    def default_search(self, rows: int, columns: int) -> Mapping[str, Sequence[Any]]:
        return {"shrinkage": (0.99, 0.7, 0.3, 0.03)}

    def covariance(self, residuals: Array, weights: Array, spare: float) -> State:
        """Its variances along some axes, and the `rest`, which it has in every other direction.

        `spare` is the variance to assume if the rows are all alike.
        """
        scaled = residuals * np.sqrt(weights / weights.sum())[:, None]
        mean = float((scaled**2).sum()) / scaled.shape[1]
        if mean <= spare * 1e-12:
            return {"axes": np.empty((0, scaled.shape[1])), "variances": np.empty(0), "rest": spare}
        (squares, axes), rest = principal_axes(scaled), self.shrinkage * mean
        return {"axes": axes, "variances": (1 - self.shrinkage) * squares + rest, "rest": rest}


def _centred(problem: Problem) -> tuple[Array, Array, float]:
    """Each outcome's mean, each row less its outcome's, and the features' mean variance."""
    x, y = problem.x, problem.y
    means = np.array([np.average(x[rows], axis=0, weights=problem.weights[rows]) for rows in (~y, y)])
    return means, x - means[y.astype(int)], float(x.var(axis=0).mean()) or 1.0


def _divided(x: Array, covariance: State) -> Array:
    """`x` times the inverse of the covariance."""
    axes, rest = covariance["axes"], covariance["rest"]
    return x / rest + (x @ axes.T * (1 / covariance["variances"] - 1 / rest)) @ axes


@attrs.frozen(kw_only=True)
class LDA(_Discriminant):
    """Linear discriminant analysis with a shrunk covariance, calibrated on held-out patients."""

    name = "lda"

    def fit_score(self, problem: Problem) -> State:
        means, residuals, spare = _centred(problem)
        coef = _divided(means[1] - means[0], self.covariance(residuals, problem.weights, spare))
        return {"coef": coef, "centre": means.mean(axis=0)}

    def score(self, learned: State, x: Array) -> Array:
        return linear_predictor(x - learned["centre"], learned["coef"])

    def linear(self, fitted: State) -> Linear:
        coef = fitted["slope"] * fitted["learned"]["coef"]
        return Linear(float(fitted["intercept"] - fitted["learned"]["centre"] @ coef), coef)


@attrs.frozen(kw_only=True)
class QDA(_Discriminant):
    """Quadratic discriminant analysis with a shrunk covariance for each outcome, calibrated on held-out patients."""

    name = "qda"

    def fit_score(self, problem: Problem) -> State:
        (means, residuals, spare), y = _centred(problem), problem.y
        covariances = [self.covariance(residuals[rows], problem.weights[rows], spare) for rows in (~y, y)]
        return {"means": means, "covariances": covariances}

    def score(self, learned: State, x: Array) -> Array:
        spared, event = map(_deviance, (x - mean for mean in learned["means"]), learned["covariances"])
        return tamed((spared - event) / 2, x.shape[1])


def _deviance(residuals: Array, covariance: State) -> Array:
    """Minus twice the Gaussian log density, but for a constant."""
    variances = covariance["variances"]
    log_determinant = np.log(variances).sum() + (residuals.shape[1] - len(variances)) * np.log(covariance["rest"])
    return (residuals * _divided(residuals, covariance)).sum(axis=1) + log_determinant
