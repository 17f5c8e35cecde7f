from collections.abc import Mapping, Sequence
from typing import Any, Self

import attrs
import numpy as np

from clinfw import Features, Model, Problem, State, within
from clinfw.core.contracts.estimators import one_thread
from clinfw.plugins.models.limits import refuse_above
from clinfw.stats.arrays import Array
from clinfw.stats.smoothing import smoothed

BLOCK_CELLS = 2**20


@attrs.frozen(kw_only=True)
class KNN(Model[State]):
    """The share of events among the nearest training rows. Its fit holds every training patient's data."""

    name = "knn"
    holds_rows = True
    requires = ("sklearn.neighbors",)
    takes_weights = True

    neighbours: int = attrs.field(default=15, validator=within(1))
    max_rows: int = attrs.field(default=50_000, validator=within(1))

    def default_search(self, rows: int, columns: int) -> Mapping[str, Sequence[Any]]:
        refuse_above(self.max_rows, rows, self.name)
        counts = (max(1, round(factor * rows**0.5)) for factor in (4, 2, 1, 0.5, 0.25))
        return {"neighbours": list(dict.fromkeys(counts))}

    @classmethod
    def fit_batch(cls, jobs: Sequence[tuple[Problem, Sequence[Self]]]) -> list[list[State]]:
        return [[_shuffled(problem)] * len(candidates) for problem, candidates in jobs]

    @classmethod
    def predict_batch(cls, candidates: Sequence[Self], fitted: Sequence[State], features: Features) -> Array:
        from sklearn.neighbors import NearestNeighbors

        fit, risks = fitted[0], []
        counts = np.minimum([candidate.neighbours for candidate in candidates], len(fit["x"]))
        # One search serves every candidate.
        index, rate = NearestNeighbors(n_neighbors=counts.max(), algorithm="brute").fit(fit["x"]), fit["rate"]
        for block in np.array_split(features.values, -(-len(features) * counts.max() // BLOCK_CELLS)):
            with one_thread():
                nearest = index.kneighbors(block, return_distance=False)
            events, votes = (fit[key][nearest].cumsum(axis=1)[:, counts - 1] for key in ("events", "weights"))
            risks.append(smoothed(events / votes, votes, rate))
        return np.concatenate(risks).T

    def predict(self, fitted: State, features: Features) -> Array:
        return self.predict_batch([self], [fitted], features)[0]


def _shuffled(problem: Problem) -> State:
    """Tied distances go to the earlier row, and files are often sorted by outcome."""
    rows = np.random.default_rng(problem.seed).permutation(np.flatnonzero(problem.weights))
    weights, y = problem.weights[rows], problem.y[rows]
    return {"x": problem.x[rows], "events": weights * y, "weights": weights, "rate": np.average(y, weights=weights)}
