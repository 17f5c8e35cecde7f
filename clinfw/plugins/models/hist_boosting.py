import attrs
import numpy as np

from clinfw import Problem, State
from clinfw.plugins.models.staged import LeafWise
from clinfw.stats.arrays import Array
from clinfw.stats.boosting import BinnedFeatures, Booster


@attrs.frozen(kw_only=True)
class HistBoosting(LeafWise):
    """Gradient-boosted trees on binned features, by scikit-learn's method, with no early stopping."""

    name = "hist_boosting"
    requires = ("scipy.sparse",)

    def fit_score(self, problem: Problem) -> State:
        booster = Booster(
            max_depth=self.max_depth,
            learning_rate=self.learning_rate,
            feature_share=self.feature_share,
            min_leaf=self.min_leaf,
            l2=self.l2,
            rng=np.random.default_rng(problem.seed),
        )
        return booster.fit(BinnedFeatures(problem.x, self.bins), problem.y, problem.weights, self.rounds)

    def score(self, learned: State, x: Array) -> Array:
        return self.total(learned, x)
