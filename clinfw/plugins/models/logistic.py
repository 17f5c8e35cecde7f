from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

import attrs
import numpy as np

from clinfw import Features, Linear, Model, Problem, State, positive, within
from clinfw.plugins.models.minibatch import default_batch_size, loss_curves, train_all, watched_rows
from clinfw.plugins.models.penalised import SEPARATED, SHRUNK, Penalised, solve
from clinfw.stats.arrays import Array, expit, linear_predictor
from clinfw.stats.device import accelerator
from clinfw.stats.training import Training
from clinfw.stats.wald import logistic_information


@attrs.frozen(kw_only=True)
class Logistic(Penalised, Model[State]):
    """Logistic regression with a ridge, lasso or elastic-net penalty.

    It minimises glmnet's objective: the mean log loss plus
    penalty * ((1 - l1_ratio) / 2 * sum(b^2) + l1_ratio * sum(|b|)). The intercept is not penalised.
    """

    name = "logistic"
    requires = ("jax", "optax")
    takes_weights = simple = True

    solver: Literal["newton", "sgd"] = "newton"
    # The rest are for SGD.
    learning_rate: float = attrs.field(default=0.1, validator=positive)
    batch_size: int = attrs.field(default=32, validator=within(1))
    epochs: int = attrs.field(default=100, validator=within(1))
    validation_share: float = attrs.field(default=0.0, validator=within(0, 0.5))  # of patients, to choose the epoch

    def __attrs_post_init__(self) -> None:
        if self.solver == "sgd" and self.penalty_unit != "absolute":
            raise ValueError('`penalty_unit` needs solver = "newton".')

    def default_search(self, rows: int, columns: int) -> Mapping[str, Sequence[Any]]:
        if self.solver == "newton":
            return {"penalty": self.penalties(rows, columns, 0.4)}
        return {"penalty": self.penalties(rows, columns, 0.4, 6), "batch_size": [default_batch_size(rows)]}

    def device(self) -> str:
        return super().device() if self.solver == "newton" else accelerator() or "cpu"

    def imports(self) -> tuple[str, ...]:
        return super().imports() if self.solver == "newton" else self.requires

    @classmethod
    def fit_batch(cls, jobs: Sequence[tuple[Problem, Sequence[Self]]]) -> list[list[State]]:
        fits = _by_newton(jobs) | _by_sgd(jobs)
        return [
            [{**fits[j, i], "terms": problem.features.names} for i in range(len(candidates))]
            for j, (problem, candidates) in enumerate(jobs)
        ]

    @classmethod
    def predict_batch(cls, candidates: Sequence[Self], fitted: Sequence[State], features: Features) -> Array:
        coef = np.array([fit["coef"] for fit in fitted])
        return expit(coef[:, :1] + linear_predictor(features.values, coef[:, 1:]))

    def predict(self, fitted: State, features: Features) -> Array:
        return self.predict_batch([self], [fitted], features)[0]

    def linear(self, fitted: State) -> Linear:
        return Linear(float(fitted["coef"][0]), fitted["coef"][1:])

    def information(self, fitted: State, problem: Problem) -> Array | str:
        if self.penalty > 0:
            return SHRUNK
        if self.solver == "sgd":
            return "SGD stops short of the maximum of the likelihood"
        if fitted["separated"]:
            return SEPARATED
        return logistic_information(problem.x, fitted["coef"][0] + problem.x @ fitted["coef"][1:])

    def notes(self, fitted: State) -> list[str]:
        if fitted.get("separated"):
            return ["Some training risks are numerically 0 or 1: a feature separates the outcomes. Use a penalty."]
        return []

    def tables(self, fitted: State) -> Mapping[str, State]:
        tables = {"coefficients": {"term": ["(intercept)", *fitted["terms"]], "coefficient": fitted["coef"]}}
        return tables | ({"loss_curves": fitted["curves"]} if "curves" in fitted else {})


Jobs = Sequence[tuple[Problem, Sequence[Logistic]]]


def _by_newton(jobs: Jobs) -> dict[tuple[int, int], State]:
    fits = {}
    for path, coefs in solve([(p, {i: c for i, c in enumerate(cs) if c.solver == "newton"}) for p, cs in jobs]):
        for i, penalty, coef in zip(path.members, path.regression.penalties, coefs, strict=True):
            separated = penalty == 0 and np.abs(coef[0] + path.regression.x @ coef[1:]).max() > 15
            fits[path.job, i] = {"coef": coef, "separated": bool(separated)}
    return fits


def _by_sgd(jobs: Jobs) -> dict[tuple[int, int], State]:
    trainings = {
        (j, i): Training(
            x=problem.x,
            y=problem.y,
            weights=problem.weights,
            watched=watched_rows(problem, c.validation_share),
            seed=problem.seed,
            adam=False,
            rate=c.learning_rate,
            l2=c.penalty * (1 - c.l1_ratio),
            l1=c.penalty * c.l1_ratio,
            batch_size=c.batch_size,
            epochs=c.epochs,
            patience=15,
            plateau_patience=3,
            plateau_factor=0.5,
        )
        for j, (problem, candidates) in enumerate(jobs)
        for i, c in enumerate(candidates)
        if c.solver == "sgd"
    }
    return {
        key: {
            "coef": np.r_[trained.layers[0].bias, trained.layers[0].weights[:, 0]],
            "curves": loss_curves(trained),
        }
        for key, trained in zip(trainings, train_all(list(trainings.values())), strict=True)
    }
