"""LightGBM and CatBoost. Neither is given a validation set, so neither stops early."""

import tempfile
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from clinfw import Explained, Problem, Shap, SklearnModel, State
from clinfw.plugins.models.boosting import share
from clinfw.plugins.models.staged import Binned, LeafWise
from clinfw.stats.arrays import Array


def _with_booster(fitted: State, booster: Any) -> State:
    return fitted | {"learned": fitted["learned"] | {"booster": booster}}


@attrs.frozen(kw_only=True)
class LightGBM(LeafWise, SklearnModel):
    """LightGBM's gradient-boosted trees, from the extra `lightgbm`."""

    name = "lightgbm"
    requires = ("lightgbm", "sklearn")
    takes_missing = True

    subsample: float = attrs.field(default=0.8, validator=share)

    def estimator(self, problem: Problem) -> Any:
        from lightgbm import LGBMClassifier

        return LGBMClassifier(
            n_estimators=self.rounds,
            max_depth=self.max_depth,
            num_leaves=2**self.max_depth,
            learning_rate=self.learning_rate,
            colsample_bytree=self.feature_share,
            subsample=self.subsample,
            subsample_freq=1,
            max_bin=self.bins,
            min_child_samples=self.min_leaf,
            reg_lambda=self.l2,
            n_jobs=1,
            verbose=-1,
            deterministic=True,
            force_col_wise=True,  # or it times both layouts, and takes the quicker
        )

    def keep(self, estimator: Any, problem: Problem) -> State:
        return {"booster": estimator.booster_}

    def score(self, learned: State, x: Array) -> Array:
        return learned["booster"].predict(x, num_iteration=self.rounds, raw_score=True, num_threads=1, verbose=-1)

    def shap(self, fitted: State, rows: Explained) -> Shap:
        settings = {"num_iteration": self.rounds, "num_threads": 1, "verbose": -1}
        return Shap.of_booster(
            fitted["learned"]["booster"].predict(rows.features.values, pred_contrib=True, **settings)
        )

    def save(self, fitted: State) -> State:
        return _with_booster(fitted, fitted["learned"]["booster"].model_to_string(self.rounds).encode())

    def load(self, state: State) -> State:
        from lightgbm import Booster

        return _with_booster(state, Booster(model_str=state["learned"]["booster"].decode()))


@attrs.frozen(kw_only=True)
class CatBoost(Binned, SklearnModel):
    """CatBoost's gradient-boosted symmetric trees, from the extra `catboost`."""

    name = "catboost"
    requires = ("catboost", "sklearn")
    takes_missing = True

    def estimator(self, problem: Problem) -> Any:
        from catboost import CatBoostClassifier

        return CatBoostClassifier(
            iterations=self.rounds,
            depth=self.max_depth,
            learning_rate=self.learning_rate,
            rsm=self.feature_share,
            border_count=self.bins - 1,
            l2_leaf_reg=self.l2,
            boost_from_average=True,
            # Below 200 rounds it would take fewer steps, and a stage would differ from a fit of its own.
            leaf_estimation_iterations=1,
            random_seed=problem.seed,
            thread_count=1,
            logging_level="Silent",
            allow_writing_files=False,
        )

    def keep(self, estimator: Any, problem: Problem) -> State:
        return {"booster": estimator}

    def score(self, learned: State, x: Array) -> Array:
        # A copy, because CatBoost locks the array that it is given.
        return learned["booster"].predict(np.array(x), "RawFormulaVal", ntree_end=self.rounds, thread_count=1)

    def shap(self, fitted: State, rows: Explained) -> Shap:
        from catboost import Pool

        stage, pool = fitted["learned"]["booster"].copy(), Pool(np.array(rows.features.values), thread_count=1)
        stage.shrink(self.rounds)
        return Shap.of_booster(stage.get_feature_importance(pool, type="ShapValues", thread_count=1))

    def save(self, fitted: State) -> State:
        booster = fitted["learned"]["booster"].copy()
        metadata = booster.get_metadata()
        for key in list(metadata):  # its ids and times would make equal models differ
            del metadata[key]
        with tempfile.TemporaryDirectory() as folder:  # CatBoost saves only to a file
            path = Path(folder, "model.cbm")
            booster.save_model(str(path))
            return _with_booster(fitted, path.read_bytes())

    def load(self, state: State) -> State:
        from catboost import CatBoostClassifier

        return _with_booster(state, CatBoostClassifier().load_model(blob=state["learned"]["booster"]))
