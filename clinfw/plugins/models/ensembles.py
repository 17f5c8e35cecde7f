from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from clinfw import Ensemble, Features, Problem, State, positive, within
from clinfw.core.contracts.outcome import Kind
from clinfw.stats.arrays import Array, expit, linear_predictor, logit
from clinfw.stats.binomial import SharedBinomial
from clinfw.stats.newton import solve_path

# A member's logit is held within this, so that one confident member cannot overrule the rest.
MOST_LOGIT = 10


def _several(instance: Any, field: Any, members: tuple[Any, ...]) -> None:
    if len(members) < 2:
        raise ValueError('list at least two, as in members = ["logistic", "xgboost"].')


@attrs.frozen(kw_only=True, slots=False)
class _Listed:
    members: tuple[str | dict[str, Any], ...] = attrs.field(validator=_several)

    def portfolio(self, kind: Kind) -> Sequence[str | Mapping[str, Any]]:
        return self.members


@attrs.frozen(kw_only=True)
class Voting(_Listed, Ensemble[State]):
    """The mean of its members' risks. A member is the label of another model, a model's name, or a whole entry."""

    name = "voting"
    takes_weights = True
    weights: tuple[float, ...] = attrs.field(default=(), validator=positive)

    def __attrs_post_init__(self) -> None:
        if self.weights and len(self.weights) != len(self.members):
            raise ValueError("give one weight for each member.")

    def fit(self, problem: Problem) -> State:
        return {}

    def predict(self, fitted: State, features: Features) -> Array:
        return np.clip(np.average(features.values, axis=1, weights=self.weights or None), 0, 1)


@attrs.frozen(kw_only=True)
class Stack(Ensemble[State]):
    takes_weights = True
    prior_sd: float = attrs.field(default=0.15, validator=within(0, 100, ends="(]"))

    def fit(self, problem: Problem) -> State:
        x = np.vstack([np.ones(len(problem.x)), _logits(problem.features).T])
        prior, used = np.r_[0, np.full(len(x) - 1, 1 / (len(x) - 1))], np.ones(len(x), bool)
        ridge = np.full((1, 1), 1 / (self.prior_sd**2 * problem.patient_weight))
        while True:
            likelihood, coef = (
                SharedBinomial(x[used], problem.y, problem.weights[None], prior[used] @ x[used]),
                0 * prior,
            )
            coef[used] = prior[used] + solve_path(likelihood, np.zeros((1, used.sum())), ridge, 0 * ridge).coef[0, 0]
            if coef[1:].min() >= 0:
                return {"coef": coef, "members": list(problem.features.names)}
            used[1 + coef[1:].argmin()] = False

    def predict(self, fitted: State, features: Features) -> Array:
        return expit(fitted["coef"][0] + linear_predictor(_logits(features), fitted["coef"][1:]))

    def tables(self, fitted: State) -> Mapping[str, State]:
        return {"ensemble_weights": {"member": ["(intercept)", *fitted["members"]], "weight": fitted["coef"]}}


def _logits(features: Features) -> Array:
    return np.clip(logit(features.values), -MOST_LOGIT, MOST_LOGIT)


@attrs.frozen(kw_only=True)
class Stacking(_Listed, Stack):
    """A logistic regression on its members' logits, which weighs and calibrates them together.

    No weight is negative, and each is drawn towards an equal share by a normal prior. So a small cohort gets
    nearly their mean. A member is the label of another model, a model's name, or a whole entry.
    """

    name = "stacking"
