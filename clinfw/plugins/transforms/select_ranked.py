"""Selectors that rank the features by the outcome and keep the best `k`."""

from collections.abc import Mapping, Sequence
from functools import cache, partial
from typing import Any, ClassVar, Self, cast, get_args

import attrs

from clinfw import Problem, State, spread, within
from clinfw.plugins.transforms.rankings import Method, rank
from clinfw.plugins.transforms.selector import Selector


@attrs.frozen(kw_only=True)
class Ranked(Selector):
    outcomes = ("binary", "survival")
    takes_weights = True
    k: int = attrs.field(default=10, validator=within(1))

    def ranking(self) -> tuple[Method, int]:
        """The method, and the number of trees if it grows any."""
        return cast(Method, self.name.removeprefix("select_")), 0

    def default_search(self, rows: int, columns: int) -> Mapping[str, Sequence[Any]]:
        return {"k": sorted({min(k, columns) for k in (5, 10, 30)})}

    @classmethod
    def fit_batch(cls, jobs: Sequence[tuple[Problem, Sequence[Self]]]) -> list[list[State]]:
        def fit(job: tuple[Problem, Sequence[Self]]) -> list[State]:
            problem, candidates = job
            order = cache(partial(rank, problem, max(c.k for c in candidates)))
            return [c.keep(problem, order(*c.ranking())[: c.k], ranked=True) | c._asked(problem) for c in candidates]

        return spread(fit, jobs)

    def _asked(self, problem: Problem) -> State:
        return {"asked": min(self.k, len(problem.features.names))}

    def notes(self, fitted: State) -> list[str]:
        short = len(fitted["names"]) < fitted["asked"]
        return [f"{self.name} found fewer than the {self.k} features asked for, and kept those."] if short else []


@attrs.frozen(kw_only=True)
class SelectUnivariate(Ranked):
    """Keeps the `k` features with the largest F statistic between events and non-events.

    For survival, they are those with the largest Cox score statistic. With competing risks, F is at the horizon.
    """

    name = "select_univariate"


@attrs.frozen(kw_only=True)
class SelectMrmr(Ranked):
    """Keeps `k` features by minimum redundancy and maximum relevance (Ding and Peng, 2005).

    Each in turn has the largest score test chi-square over its mean absolute correlation with those before it.
    """

    name = "select_mrmr"


@attrs.frozen(kw_only=True)
class SelectLasso(Ranked):
    """Keeps the first `k` features to enter a logistic or Cox lasso as its penalty falls.

    The penalty falls in steps of 12%, to 1% of its start. Within a step, the larger coefficient comes first.
    """

    name = "select_lasso"


@attrs.frozen(kw_only=True)
class SelectMutualInformation(Ranked):
    """Keeps the `k` features that have the most mutual information with the event, by the horizon if there is one.

    Features are cut by rank into 2 to 10 bins: the square root of a fifth of the number of patients.
    """

    name = "select_mutual_information"
    requires = ("scipy.stats",)


@attrs.frozen(kw_only=True)
class SelectForest(Ranked):
    """Keeps the `k` features that most reduce impurity in a forest of extremely randomised trees.

    For survival, the trees are grown on log-rank scores.
    """

    name = "select_forest"
    requires: ClassVar[tuple[str, ...]] = ("sklearn.ensemble",)
    trees: int = attrs.field(default=200, validator=within(1, 10_000))

    def ranking(self) -> tuple[Method, int]:
        return "forest", self.trees


@attrs.frozen(kw_only=True)
class Select(SelectForest):
    """Keeps the best `k` features by a `method` that can itself be tuned. By default, every method is tried.

    Each method is that of the transform `select_<method>`. Only "forest" has a use for `trees`.
    """

    name = "select"
    requires = ("scipy.stats", "sklearn.ensemble")
    method: Method = "univariate"

    def ranking(self) -> tuple[Method, int]:
        return self.method, self.trees

    def default_search(self, rows: int, columns: int) -> Mapping[str, Sequence[Any]]:
        return {**super().default_search(rows, columns), "method": get_args(Method)}
