"""What the boosters other than XGBoost share. Candidates that differ only in `rounds` are one fit."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import attrs

from clinfw import Explained, Problem, ScoreModel, Shap, State, within
from clinfw.core.contracts.explaining import LOG_ODDS
from clinfw.plugins.models.boosting import Trees, share
from clinfw.plugins.models.tree_shap import forest_shap
from clinfw.stats import trees
from clinfw.stats.arrays import Array


@attrs.frozen(kw_only=True)
class Staged(ScoreModel):
    """Its `score` is a log-odds, from the first `self.rounds` of a fit that may hold more."""

    savable = takes_weights = True

    rounds: int = attrs.field(default=100, validator=within(1, 100_000))
    max_depth: int = attrs.field(default=2, validator=within(1, 16))
    learning_rate: float = attrs.field(default=0.1, validator=share)
    feature_share: float = attrs.field(default=1.0, validator=share)

    def default_search(self, rows: int, columns: int) -> Mapping[str, Sequence[Any]]:
        search = Trees().default_search(rows, columns)
        return {"max_depth": (1, 3), "rounds": search["rounds"], "feature_share": search["colsample_bytree"]}

    @classmethod
    def fit_candidates(cls, problem: Problem, candidates: Sequence[Self]) -> list[State]:
        stems = [attrs.evolve(candidate, rounds=1) for candidate in candidates]
        longest = dict(sorted(zip(stems, candidates, strict=True), key=lambda pair: pair[1].rounds))
        fits = {stem: candidate.fit(problem) for stem, candidate in longest.items()}
        return [fits[stem] for stem in stems]

    def gives_log_odds(self, learned: State) -> bool:
        return True

    def total(self, forest: State, x: Array) -> Array:
        """The sum over this stage's trees, for those kept as plain arrays."""
        roots = forest["roots"][: self.rounds]
        return forest["offset"] + len(roots) * trees.average(forest | {"roots": roots}, x, forest["values"])

    def shap(self, fitted: State, rows: Explained) -> Shap:
        """Of `total`. A booster that keeps its library's trees has its own."""
        forest = fitted["learned"]
        roots = forest["roots"][: self.rounds]
        return forest_shap(forest | {"roots": roots}, rows, LOG_ODDS, forest["offset"], len(roots))


@attrs.frozen(kw_only=True)
class Binned(Staged):
    """A gradient booster that cuts each feature into `bins`, and puts a ridge penalty `l2` on its leaves."""

    bins: int = attrs.field(default=255, validator=within(2, 255))
    l2: float = attrs.field(default=1.0, validator=within(0))

    def default_search(self, rows: int, columns: int) -> Mapping[str, Sequence[Any]]:
        bins = min(255, *Trees().default_search(rows, columns)["max_bin"])
        return {**super().default_search(rows, columns), "bins": (bins,)}


@attrs.frozen(kw_only=True)
class LeafWise(Binned):
    """A binned booster whose leaves hold at least `min_leaf` rows."""

    min_leaf: int = attrs.field(default=10, validator=within(1))

    def default_search(self, rows: int, columns: int) -> Mapping[str, Sequence[Any]]:
        # The libraries' own 20 leaves a small cohort with no split to make.
        return {**super().default_search(rows, columns), "min_leaf": (min(20, max(2, rows // 20)),)}
