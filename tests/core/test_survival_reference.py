"""Time-to-event metrics and the Cox model against R's survival, riskRegression and glmnet."""

import numpy as np
import polars as pl
import pytest
from helpers import make_problem, value

import clinfw
from clinfw.plugins.metrics import AUC, Brier, IntegratedBrier
from clinfw.plugins.models import Cox
from clinfw.stats import cox

CASES = [
    ("survival", "predictions.csv", ""),
    ("survival", "predictions_monthly.csv", "monthly_"),
    ("competing", "predictions.csv", ""),
]


@pytest.fixture(scope="module", params=CASES, ids=["daily", "monthly", "competing"])
def case(reference, request):
    name, table, prefix = request.param
    data, expected = reference(name, table)
    expected = {key.removeprefix(prefix): v for key, v in expected.items() if key.startswith(prefix)}
    competing = name == "competing"
    result = clinfw.evaluate(
        data,
        outcome="event",
        event=1,
        risk="risk",
        time="time",
        horizon=expected["horizon"],
        competing=[2] * competing,
        thresholds=[0.05, 0.1, 0.15] if competing else [0.1, 0.2, 0.3, 0.4, 0.5],
        metrics=["e50", "e90", "emax"],
        # Up to 0.5, the decision curve has a point at each of the thresholds.
        spec={"intervals": {"draws": 50}, "analyses": [{"use": "decision_curve", "max_threshold": 0.5}]},
    )
    assert not result.failures
    return result, expected


def test_estimates(case):
    result, expected = case
    expected = expected | {"scaled_brier": expected["ipa"]}
    for name in expected.keys() & {"auc", "brier", "scaled_brier", "oe_ratio", "harrell_c", "uno_c"}:
        assert value(result, name) == pytest.approx(expected[name], abs=1e-8), name
    for name in expected.keys() & {"calibration_slope", "ici", "e50", "e90", "emax"}:
        assert value(result, name) == pytest.approx(expected[name], abs=1e-5), name
    assert (value(result, "auc", "n"), value(result, "auc", "events")) == (expected["n"], expected["events_by_horizon"])
    if "calibration_slope" in expected:
        for end in ("low", "high"):
            assert value(result, "calibration_slope", end) == pytest.approx(
                expected[f"calibration_slope_{end}"], abs=1e-5
            )


def test_standard_errors(case):
    result, expected = case
    study = result.study
    for name, measured in study.measure(study.scored[0], study.plan.spec.metrics).items():
        if name in ("auc", "brier", "harrell_c", "uno_c") and name in expected:
            assert measured.variance**0.5 == pytest.approx(expected[f"{name}_se"], rel=0.02), name
    outcome = study.cohort.outcome
    influence = outcome.chain(outcome.weights * (outcome.event - outcome.rate)) / len(outcome)
    assert outcome.rate == pytest.approx(expected["observed_risk"], abs=1e-12)
    assert np.linalg.norm(influence) == pytest.approx(expected["observed_risk_se"], abs=1e-8)


def test_net_benefit(case):
    result, expected = case
    curve = result.tables["decision_curve"]
    for threshold in result.study.plan.spec.options.thresholds:
        key = f"{threshold:.2f}".replace(".", "_")
        assert value(result, f"net_benefit_{threshold:g}") == pytest.approx(expected[f"net_benefit_{key}"], abs=1e-8)
    shown = curve.filter(pl.col("threshold").is_in(result.study.plan.spec.options.thresholds))
    assert len(shown) == len(result.study.plan.spec.options.thresholds)
    for row in shown.iter_rows(named=True):
        key = f"{row['threshold']:.2f}".replace(".", "_")
        assert row["net_benefit"] == pytest.approx(expected[f"net_benefit_{key}"], abs=1e-8)
        assert row["treat_all"] == pytest.approx(expected[f"net_benefit_all_{key}"], abs=1e-8)


def test_scores_over_time(reference):
    data, expected = reference("survival", "predictions.csv")
    curve, times = 1 - reference.table("survival", "curves.csv").to_numpy(), np.array(expected["grid_times"])
    outcome = clinfw.Outcome.timed(data["time"].to_numpy(), data["event"].to_numpy(), times[-1])
    for metric, key in ((Brier(), "grid_brier"), (AUC(), "grid_auc")):
        scores = [metric.value(outcome.at(t), clinfw.Prediction(risk)) for t, risk in zip(times, curve.T, strict=True)]
        np.testing.assert_allclose(scores, expected[key], atol=1e-8)
    score = IntegratedBrier().value(outcome, clinfw.Prediction(curve[:, -1], curve, times=times))
    assert score == pytest.approx(expected["integrated_brier"], abs=1e-8)


def cox_problem(reference):
    data, expected = reference("cox", "data.csv")
    outcome = clinfw.Outcome.timed(data["time"].to_numpy().astype(float), data["event"].to_numpy(), 120)
    return make_problem(data[expected["terms"]].to_numpy(), outcome), expected


@pytest.mark.parametrize("backend", ["numpy", "jax"])
@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_cox_matches_coxph(reference, ties, backend):
    problem, expected = cox_problem(reference)
    model = Cox(penalty=0, ties=ties, backend=backend)
    fitted = model.fit(problem)
    np.testing.assert_allclose(fitted["causes"][0]["coef"], expected[f"{ties}_coef"], atol=1e-6)
    prediction = model.predict(fitted, problem.features.take(np.arange(5)))
    survival = 1 - prediction.curve[:, np.searchsorted(prediction.times, expected["survival_times"])]
    np.testing.assert_allclose(survival, [expected[f"{ties}_survival_row_{i + 1}"] for i in range(5)], atol=1e-6)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize(("name", "l1_ratio"), [("ridge", 0), ("lasso", 1), ("elastic_net", 0.5)])
def test_cox_matches_glmnet(reference, ties, name, l1_ratio):
    problem, expected = cox_problem(reference)
    models = [Cox(penalty=penalty, l1_ratio=l1_ratio, ties=ties) for penalty in (0.1, 0.03, 0.005)]
    for model, fitted in zip(models, Cox.fit_batch([(problem, models)])[0], strict=True):
        key = f"{name}_{ties}_coef_{model.penalty}".replace(".", "_")
        np.testing.assert_allclose(fitted["causes"][0]["coef"], expected[key], atol=1e-6)


def test_cox_errors_match_coxph(reference):
    problem, expected = cox_problem(reference)
    x, (time, cause, _) = np.vstack([np.ones(len(problem.x)), problem.x.T]), problem.outcome.follow_up
    coef = cox.regress(x, time, cause == 1, problem.weights[None])[0]
    errors = cox.errors(x, time, cause == 1, coef).covariance.diagonal() ** 0.5
    np.testing.assert_allclose(errors[1:], expected["efron_se"], atol=1e-7)
