"""Selectors that look at the features alone."""

from collections.abc import Sequence
from typing import Literal

import attrs
import numpy as np

from clinfw import ANY_OUTCOME, Problem, State, fraction, within
from clinfw.plugins.transforms.selector import Selector
from clinfw.stats.arrays import varies
from clinfw.stats.correlation import uncorrelated


@attrs.frozen(kw_only=True)
class SelectVariance(Selector):
    """Keeps the features whose sample variance is above `threshold`; given `k`, only the `k` that vary most.

    It runs before `scale`, so variances are in the features' own units.
    """

    name = "select_variance"
    outcomes = ANY_OUTCOME
    supervised = False

    threshold: float = attrs.field(default=0.0, validator=within(0))
    k: int | None = attrs.field(default=None, validator=within(1))

    def precedes(self) -> Sequence[str]:
        return ("scale",)

    def fit(self, problem: Problem) -> State:
        variance = problem.x.var(axis=0, ddof=1)
        columns = np.flatnonzero((variance > self.threshold) & varies(problem.x.mean(axis=0), np.sqrt(variance)))
        if self.k is None:
            return self.keep(problem, columns)
        return self.keep(problem, columns[np.argsort(-variance[columns], kind="stable")[: self.k]], ranked=True)


@attrs.frozen(kw_only=True)
class SelectUncorrelated(Selector):
    """Drops each feature whose absolute correlation with an earlier one that was kept is above `threshold`.

    Of features that say the same, the first listed stays.
    """

    name = "select_uncorrelated"
    requires = ("scipy.stats",)
    outcomes = ANY_OUTCOME
    supervised = False

    threshold: float = attrs.field(default=0.9, validator=fraction)
    method: Literal["spearman", "pearson"] = "spearman"

    def fit(self, problem: Problem) -> State:
        from scipy.stats import rankdata

        x = rankdata(problem.x, axis=0) if self.method == "spearman" else problem.x
        return self.keep(problem, uncorrelated(x, self.threshold))
