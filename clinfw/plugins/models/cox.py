from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

import attrs
import numpy as np

from clinfw import Features, HazardModel, Linear, Problem, State
from clinfw.plugins.models.penalised import SEPARATED, SHRUNK, Penalised, solve
from clinfw.stats.arrays import Array, linear_predictor
from clinfw.stats.cox import hazard_at, log_baseline
from clinfw.stats.regression import Regression
from clinfw.stats.wald import cox_information


@attrs.frozen(kw_only=True)
class Cox(Penalised, HazardModel):
    """Cox regression with a ridge, lasso or elastic-net penalty.

    It minimises glmnet's objective: minus the log partial likelihood over the number of rows, plus
    penalty * ((1 - l1_ratio) / 2 * sum(b^2) + l1_ratio * sum(|b|)). The baseline treats ties as the fit does.
    """

    name = "cox"
    requires = ("jax",)
    takes_weights = simple = True

    ties: Literal["efron", "breslow"] = "efron"

    def default_search(self, rows: int, columns: int) -> Mapping[str, Sequence[Any]]:
        return {"penalty": self.penalties(rows, columns, 0.6)}

    def regression(self, problem: Problem, penalties: Array) -> Regression:
        time, cause, _ = problem.outcome.follow_up
        penalties = penalties * self.unit(problem, np.average(cause, weights=problem.weights))
        return Regression(problem.x, cause == 1, problem.weights, self.l1_ratio, penalties, time, self.ties == "efron")

    @classmethod
    def fit_hazards(cls, jobs: Sequence[tuple[Problem, Sequence[Self]]]) -> list[list[State]]:
        fits: list[list[State]] = [[{} for _ in candidates] for _, candidates in jobs]
        for path, coefs in solve([(problem, dict(enumerate(candidates))) for problem, candidates in jobs]):
            one, problem = path.regression, jobs[path.job][0]
            (time, _, horizon), scores, terms = (
                problem.outcome.follow_up,
                coefs[:, 1:] @ one.x.T,
                problem.features.names,
            )
            knots, baselines = log_baseline(time, one.y, one.weights, scores, one.efron, horizon)
            for k, i in enumerate(path.members):
                fits[path.job][i] = {"coef": coefs[k, 1:], "terms": terms, "knots": knots, "baseline": baselines[k]}
                fits[path.job][i]["diverged"] = bool(one.penalties[k] == 0 and np.ptp(scores[k]) > 12)
        return fits

    @classmethod
    def hazards(cls, candidates: Sequence[Self], fitted: Sequence[State], features: Features, times: Array) -> Array:
        coef, baseline = (np.array([fit[key] for fit in fitted]) for key in ("coef", "baseline"))
        return hazard_at(times, fitted[0]["knots"], baseline, linear_predictor(features.values, coef))

    def linear(self, fitted: State) -> Linear:
        own = fitted["causes"][0]
        return Linear(
            float(own["baseline"][-1]), own["coef"], self.scale_of(fitted), self.scale_of(fitted, "hazard ratio")
        )

    def information(self, fitted: State, problem: Problem) -> Array | str:
        own, (time, cause, _) = fitted["causes"][0], self.outcome_of(1, problem.outcome).follow_up
        if self.penalty > 0:
            return SHRUNK
        if own["diverged"]:
            return SEPARATED
        return cox_information(problem.x, problem.x @ own["coef"], time, cause == 1, self.ties == "efron")

    def notes(self, fitted: State) -> list[str]:
        if any(fit["diverged"] for fit in fitted["causes"]):
            return ["Some hazard ratios are all but infinite: a feature orders the events perfectly. Use a penalty."]
        return []

    def tables(self, fitted: State) -> Mapping[str, State]:
        fits = fitted["causes"]
        table = {
            name: np.concatenate([fit[key] for fit in fits])
            for name, key in (("term", "terms"), ("coefficient", "coef"))
        }
        causes = {"hazard of": np.repeat(["the event", "competing events"], len(fits[0]["coef"]))}
        return {"coefficients": (causes if len(fits) > 1 else {}) | table | {"term": list(table["term"])}}
