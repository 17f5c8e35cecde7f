from collections.abc import Mapping, Sequence
from typing import Any

import attrs

from clinfw.core.contracts.outcome import Kind
from clinfw.plugins.models.ensembles import Stack

TOP = 50  # features
# Past this, boosting finds what a forest would, in a fraction of the time.
MOST_FOREST_ROWS = 10_000


@attrs.frozen(kw_only=True)
class Auto(Stack):
    """Penalised regressions, a forest and boosting, stacked. It runs when a spec lists no model.

    Nothing is tuned: settings follow from the cohort's size, because on few patients a search mostly adds noise.
    """

    name = "auto"
    requires = ("sklearn.tree", "xgboost")

    def portfolio(self, kind: Kind) -> Sequence[Mapping[str, Any]]:
        binary, ranks = kind == "binary", "normal_scores"
        linear = {"use": "logistic" if binary else "cox", "penalty_unit": "noise"}
        net = linear | {"penalty": 1.4, "l1_ratio": 0.15}
        return [
            net | {"label": "elastic net", "transforms": [ranks]},
            net | {"label": "splines", "transforms": [ranks, {"use": "splines", "weight": 0.4}]},
            linear | {"label": "lasso", "penalty": 0.6, "l1_ratio": 0.7},
            linear | {"label": "top features", "penalty": 3, "transforms": [{"use": "select_univariate", "k": TOP}]},
            {"label": "forest", "use": "extra_trees" if binary else "hazard_forest", "transforms": [ranks]},
            {"label": "boosting", "use": "xgboost" if binary else "xgboost_cox", "subsample": 0.6},
        ]

    def settings(self, member: str, rows: int, columns: int) -> Mapping[str, Any] | None:
        wide = columns > max(TOP, rows / 10)  # too many features to look for bends and interactions
        if member in (("splines",) if wide else ("elastic net", "top features")):
            return None
        if member == "forest":
            share = None if wide else min(0.7, 10 / columns)
            forest = {
                "trees": 150 if wide else 100,
                "min_leaf": 3 if wide else max(8, rows // 200),
                "feature_share": share,
            }
            return forest if rows <= MOST_FOREST_ROWS else None
        if member == "boosting":
            trees = {"max_depth": 1 if wide else 2 + (rows > MOST_FOREST_ROWS), "rounds": min(200, 100 + rows // 10)}
            return trees | {"learning_rate": 0.05 if rows < 2000 else 0.08, "min_child_weight": 1 if wide else 3}
        return {}
