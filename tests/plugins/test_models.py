import numpy as np
import pytest
import xgboost
from helpers import draw, make_problem

import clinfw
from clinfw.plugins.models import LDA, MLP, LinearSVM, Logistic, XGBoost


@pytest.mark.parametrize(
    ("parameters", "key"),
    [({"penalty": 0}, "glm_coef"), ({"penalty": 0.03, "l1_ratio": 0.5}, "elastic_net_coef_0_03")],
)
def test_a_run_gives_the_coefficients_of_r(reference, parameters, key):
    data, expected = reference("logistic", "data.csv")
    spec = {"dataset": {"features": ["*"]}, "outcome": {"column": "y", "event": 1}}
    table = clinfw.run(spec | {"models": [{"use": "logistic", **parameters}]}, data=data).tables["coefficients"]
    assert table["term"].to_list()[1:] == expected["terms"][1:]
    np.testing.assert_allclose(table["coefficient"], expected[key], atol=1e-6)


def test_separation_gives_a_finite_fit_and_a_note():
    model, problem = Logistic(penalty=0), make_problem([[-2], [-1], [1], [2]], [0, 0, 1, 1])
    fitted = model.fit(problem)
    assert np.isfinite(fitted["coef"]).all()
    assert "separates" in model.notes(fitted)[0]


@pytest.mark.parametrize(("penalty", "l1_ratio"), [(0.01, 0), (0.05, 1), (100, 0)])
def test_sgd_ends_near_newtons_solution(penalty, l1_ratio):
    problem = make_problem(*draw(600, 5))
    exact, rough = (Logistic(penalty=penalty, l1_ratio=l1_ratio, solver=s).fit(problem) for s in ("newton", "sgd"))
    np.testing.assert_allclose(rough["coef"], exact["coef"], atol=0.04)
    assert len(rough["curves"]["training_loss"]) > 10


def test_the_mlp_learns_what_no_line_can():
    x = draw(900, 2)[0]
    y = x[:, 0] * x[:, 1] > 0
    model = MLP()
    risk = model.predict(model.fit(make_problem(x[:600], y[:600])), make_problem(x[600:], y[600:]).features)
    assert ((risk > 0.5) == y[600:]).mean() > 0.93


def test_class_weight_inflates_risks():
    rng = np.random.default_rng(0)
    problem = make_problem(rng.normal(size=(800, 3)), rng.random(800) < 0.1)
    plain, balanced = (
        m.predict(m.fit(problem), problem.features).mean() for m in (MLP(), MLP(class_weight="balanced"))
    )
    assert plain == pytest.approx(0.1, abs=0.03)
    assert balanced == pytest.approx(0.5, abs=0.1)


def test_early_stopping_watches_whole_patients():
    problem = make_problem(*draw(200, 3), patients=np.arange(200) // 5)
    watched = MLP().training(problem).watched.reshape(40, 5)
    assert (watched.all(axis=1) == watched.any(axis=1)).all()
    assert watched.sum() == 30


def test_staged_rounds_equal_separate_fits():
    x, y = draw(200, 5)
    problem, candidates = (
        make_problem(x, y),
        [XGBoost(rounds=r, max_depth=d, subsample=1) for r in (5, 20) for d in (1, 3)],
    )
    (fitted,) = XGBoost.fit_batch([(problem, candidates)])
    assert len({id(fit.booster) for fit in fitted}) == 2
    for c, risk in zip(candidates, XGBoost.predict_batch(candidates, fitted, problem.features), strict=True):
        peer = xgboost.XGBClassifier(n_estimators=c.rounds, max_depth=c.max_depth, learning_rate=0.1, n_jobs=1)
        np.testing.assert_allclose(risk, peer.fit(x, y).predict_proba(x)[:, 1], atol=1e-6)


@pytest.mark.parametrize("model", [Logistic(), LDA(), LinearSVM()], ids=lambda model: model.name)
def test_identical_patients_get_identical_risks(model):
    for seed in range(12):
        x, y = draw(101 + seed, 5 + seed, seed)
        fitted = model.fit(make_problem(x, y))
        assert len(set(model.predict(fitted, make_problem(x[[0] * len(x)], y).features))) == 1
