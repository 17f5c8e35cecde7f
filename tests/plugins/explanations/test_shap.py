"""SHAP values against Shapley's definition, summed over every coalition. All data are synthetic."""

import itertools
import json
import math

import attrs
import numpy as np
import pytest
from helpers import draw, frame, make_problem, table_spec

import clinfw
from clinfw.core.pipeline import FittedPipeline
from clinfw.core.registry import Registry
from clinfw.plugins.analyses.explanations import shap
from clinfw.stats import shapley, trees
from clinfw.stats.arrays import logit


def brute_force(worth, players):
    """[rows, players], from what each coalition is worth to each row."""
    coalitions = [frozenset(c) for size in range(players + 1) for c in itertools.combinations(range(players), size)]
    known = {coalition: worth(coalition) for coalition in coalitions}
    return np.column_stack(
        [
            sum((known[c | {j}] - known[c]) / players / math.comb(players - 1, len(c)) for c in known if j not in c)
            for j in range(players)
        ]
    )


def replaced(score, rows, background):
    """A coalition's worth: the mean score when the other columns come from each background row in turn."""

    def worth(present):
        marks = np.isin(np.arange(len(rows.names)), list(present))
        return np.array(
            [score(background.replace(np.where(marks, row, background.values))).mean() for row in rows.values]
        )

    return worth


def down_the_paths(forest, x, background, players):
    """A coalition's worth: a split on an absent player is taken both ways, in the background's shares."""
    leaf = (forest["children"][:, 0] < 0).cumsum() - 1

    def walk(node, present, arrived):
        (left, right), column = forest["children"][node], forest["feature"][node]
        if left < 0:
            return np.full(len(x), float(forest["values"][leaf[node]]))
        goes, went = (rows[:, column].astype(np.float32) > forest["threshold"][node] for rows in (x, arrived))
        share = goes if players[column] in present else went.mean() if len(went) else 0.5
        return share * walk(right, present, arrived[went]) + (1 - share) * walk(left, present, arrived[~went])

    return lambda present: np.mean([walk(root, present, background) for root in forest["roots"]], axis=0)


def developed(model, data=None, **rest):
    spec = table_spec(models=[model], baseline=False, validation={"use": "holdout", "inner_folds": 2}, **rest)
    plan = clinfw.check(spec, data=frame(150) if data is None else data, quick=True)
    (one,) = plan.fit(jobs=1)
    assert not one.failure
    return one.final.fitted, plan.cohort.features


@pytest.mark.parametrize("seed", range(6))
def test_forests_of_any_shape(seed, monkeypatch):
    rng, (x, y) = np.random.default_rng(seed), draw(80, 5, seed)
    x[:, 4] = x[:, 4] > 0
    weights = [*rng.poisson(1, (3, 80)), 1 * y]  # the last tree is one leaf
    grown = trees.grow(x, y, weights, min_leaf=1 + seed, tried=3, random_cuts=bool(seed % 2), seed=seed)
    forest = trees.flatten(grown, lambda leaves: leaves[:, 0, 0])
    # So few background rows that some nodes get none, and columns that come and go together.
    rows, background, players = draw(7, 5, 99)[0], x[:25], np.array([[0, 1, 2, 3, 4], [0, 1, 0, 2, 1]][seed % 2])
    monkeypatch.setattr(shapley, "BLOCK_CELLS", [2**16, 100][seed // 3])
    values, baseline = shapley.of_forest(forest, rows, background, players)
    worth = down_the_paths(forest, rows, background, players)
    grouped = values @ np.eye(players.max() + 1)[players]
    assert grouped == pytest.approx(brute_force(worth, players.max() + 1), abs=1e-12)
    assert baseline == pytest.approx(worth(set())[0], abs=1e-12)


def test_xgboost_at_an_earlier_round():
    model, problem = (
        Registry.installed().get(clinfw.Model, "xgboost")(rounds=9, max_depth=3),
        make_problem(*draw(200, 4)),
    )
    fitted, rows = model.fit(problem)._replace(rounds=5), problem.features.take(np.arange(6))
    dumped = [json.loads(tree) for tree in fitted.booster.get_dump(with_stats=True, dump_format="json")[:5]]

    def walk(node, present):
        if "leaf" in node:
            return np.full(len(rows), node["leaf"])
        column, (left, right) = (
            int(node["split"][1:]),
            sorted(node["children"], key=lambda c: c["nodeid"] != node["yes"]),
        )
        below = rows.values[:, column].astype(np.float32) < np.float32(node["split_condition"])
        share = below if column in present else left["cover"] / node["cover"]
        return share * walk(left, present) + (1 - share) * walk(right, present)

    expected = brute_force(lambda present: sum(walk(tree, present) for tree in dumped), 4)
    own = shap.exact(FittedPipeline((), (model, fitted)), rows, problem.features)
    assert own.values == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("use", ["logistic", "lda", "linear_svm"])
def test_linear_models_through_their_transforms(use):
    data = frame(150).with_columns(sex=np.resize(list("FFMX"), 150), c=np.r_[[np.nan] * 30, np.arange(120) % 7])
    fitted, features = developed(use, data, transforms=["missing_indicators", "splines"])
    rows, background = features.take(np.arange(27, 33)), features.take(np.arange(0, 150, 4))
    expected = brute_force(replaced(lambda x: logit(fitted.risk(x)), rows, background), 4)
    assert shap.exact(fitted, rows, background).values == pytest.approx(expected, abs=1e-8)


TREES = ["decision_tree", "random_forest", "extra_trees", "adaboost", "hist_boosting", "xgboost"]
EXTRAS = [pytest.param(use, marks=pytest.mark.slow) for use in ("lightgbm", "catboost")]


@pytest.mark.parametrize("use", [*TREES, *EXTRAS])
def test_tree_models_add_up_to_their_risks(use):
    if use not in TREES:
        pytest.importorskip(use)
    fitted, features = developed(use)
    own, risk = shap.exact(fitted, features, features), fitted.predict(features)["none"].risk
    assert own.baseline + own.values.sum(axis=1) == pytest.approx(
        risk if own.scale == "risk" else logit(risk), abs=1e-4
    )
    assert np.abs(own.values).mean(axis=0).argmax() == 0


@pytest.mark.parametrize("competing", [False, True])
@pytest.mark.parametrize(
    "use",
    ["cox", "xgboost_cox", "xgboost_aft", "hazard_forest", pytest.param("survival_forest", marks=pytest.mark.slow)],
)
def test_hazard_models_follow_the_hazard_of_the_event(use, competing):
    if use == "survival_forest":
        pytest.importorskip("sksurv")
    rng, data = np.random.default_rng(0), frame(150)
    data = data.with_columns(
        t=rng.exponential(np.exp(-data["a"].to_numpy())), status=rng.choice([0, 1, 1, 1 + competing], 150)
    )
    outcome = {"event": 1, "time": "t", "horizon": 1, "competing": [2] * competing}
    fitted, features = developed(use, data, outcome=outcome)
    (model, state), own = fitted.model, shap.exact(fitted, features, features)
    hazard = model.hazards([model], state["causes"][:1], fitted.transformed(features), np.ones(1))[0, :, 0]
    score = own.baseline + own.values.sum(axis=1)
    assert own.scale.startswith("cause-specific") == competing
    if use == "xgboost_aft":  # its hazard is some rising function of its score
        assert np.diff(hazard[score.argsort()]).min() > -1e-4 < 0.5 < np.ptp(hazard)
    elif use == "hazard_forest":
        assert np.ptp(np.log(hazard) - logit(score)) < 1e-5
    else:
        assert score == pytest.approx(-np.expm1(-hazard) if use == "survival_forest" else np.log(hazard), abs=1e-4)


def test_sampled_values_come_near_and_add_up():
    fitted, features = developed("auto")
    rows, background = features.take(np.arange(8)), features.take(np.arange(20, 20 + shap.WALKS))
    assert shap.exact(fitted, rows, background) is None
    own = shap.sampled(fitted, rows, background, np.arange(4)[:, None], np.random.default_rng(0))
    expected = brute_force(replaced(fitted.risk, rows, background), 4)
    assert own.values[:, :4] == pytest.approx(expected, abs=0.03)
    assert np.abs(expected).max() > 0.2
    assert own.baseline + own.values.sum(axis=1) == pytest.approx(fitted.risk(rows), abs=1e-12)


def test_mixed_columns_are_not_called_exact():
    fitted, features = developed("logistic", transforms=[{"use": "pca", "components": 2}])
    assert shap.exact(fitted, features, features) is None


def test_values_that_do_not_add_up_are_refused():
    fitted, features = developed("logistic")
    model, state = fitted.model
    wrong = attrs.frozen(type("Wrong", (type(model),), {"linear": lambda s, f: clinfw.Linear(0, f["coef"][1:])}))
    with pytest.raises(clinfw.FitError, match="do not add up"):
        shap.exact(attrs.evolve(fitted, model=(wrong(), state)), features, features)
