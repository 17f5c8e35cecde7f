import numpy as np
import pytest
from helpers import draw
from sklearn import metrics as peer

import clinfw
from clinfw.core.parsing.spec_parser import METRICS
from clinfw.core.registry import Registry
from clinfw.stats.arrays import expit


def metric(name, **parameters):
    return Registry.installed().get(clinfw.Metric, name)(**parameters)


@pytest.mark.parametrize(("column", "prefix"), [("p", ""), ("p_other", "other_")])
@pytest.mark.parametrize(
    ("name", "key"),
    [
        *((name, name) for name in ("auc", "brier", "scaled_brier", "log_loss", "oe_ratio")),
        *((name, name) for name in ("calibration_intercept", "calibration_slope")),
        ("ici", "ici_spline"),
    ],
)
def test_matches_r(reference, name, key, column, prefix):
    data, expected = reference("binary", "predictions.csv")
    assert metric(name).score(data["y"], data[column]) == pytest.approx(expected[prefix + key], abs=1e-8)


Y, RISK = np.array([1, 1, 0, 0, 0]), np.array([0.9, 0.2, 0.6, 0.2, 0.1])


@pytest.mark.parametrize(
    ("name", "parameters", "expected"),
    [
        ("auc", {}, 4.5 / 6),  # 0.9 beats all three; 0.2 beats one and ties one
        ("brier", {}, (0.01 + 0.64 + 0.36 + 0.04 + 0.01) / 5),
        ("scaled_brier", {}, 1 - 0.212 / (0.4 * 0.6)),
        ("log_loss", {}, -np.log(0.9 * 0.2 * 0.4 * 0.8 * 0.9) / 5),
        ("oe_ratio", {}, 2 / 2.0),
        ("average_precision", {}, (1 + 2 / 4) / 2),  # the tie at 0.2 enters together
        ("ece", {"bins": 2}, (abs(1 - 0.5) + abs(1 - 1.5)) / 5),
        ("mce", {"bins": 2}, 0.5 / 2),
        ("ece", {"bins": 5}, (0.1 + 0.6 + 0.6 + 0.1) / 5),  # 0.2 and 0.6 each open a bin
        ("sensitivity", {"threshold": 0.2}, 1),
        ("specificity", {"threshold": 0.2}, 1 / 3),
        ("ppv", {"threshold": 0.2}, 2 / 4),
        ("npv", {"threshold": 0.3}, 2 / 3),
        ("net_benefit", {"threshold": 0.2}, (2 - 2 / 4) / 5),
        ("accuracy", {}, 3 / 5),
        ("accuracy", {"threshold": 0.9}, 4 / 5),  # at the threshold is positive
    ],
)
def test_by_hand(name, parameters, expected):
    assert metric(name, **parameters).score(Y, RISK) == pytest.approx(expected, abs=1e-12)


def test_calibration_of_two_risks_by_hand():
    # Predicted odds of 1/9 and 9 where the observed are 1/3 and 3.
    y, risk = np.array([1, 0, 0, 0, 1, 1, 1, 0]), np.repeat([0.1, 0.9], 4)
    scores = [metric(name).score(y, risk) for name in ("calibration_slope", "calibration_intercept", "ici")]
    assert scores == pytest.approx([0.5, 0, 0.15], abs=1e-8)


@pytest.mark.parametrize("seed", range(10))
def test_weighted_ranking_metrics_match_scikit_learn_on_tied_risks(seed):
    x, y = draw(80, 2, seed)
    risk, weights = expit(x[:, 0]).round(1), np.random.default_rng(seed).poisson(1, (3, 80)).astype(float)
    scores = metric("auc").score_batch(clinfw.Outcome(y), clinfw.Prediction(risk), weights)
    np.testing.assert_allclose(scores, [peer.roc_auc_score(y, risk, sample_weight=row) for row in weights])
    scores = metric("average_precision").score_batch(clinfw.Outcome(y), clinfw.Prediction(risk), weights)
    np.testing.assert_allclose(
        scores, [peer.average_precision_score(y.repeat(w), risk.repeat(w)) for w in weights.astype(int)]
    )


@pytest.mark.parametrize(
    "name", [name for name in METRICS if metric(name).reads == "risk" and name not in ("ici", "harrell_c", "uno_c")]
)
def test_a_weight_is_a_repeated_row(name):
    x, y = draw(100, 2)
    risk, counts = expit(x[:, 0]), np.random.default_rng(0).poisson(1, 100)
    weighted = metric(name).score_batch(clinfw.Outcome(y), clinfw.Prediction(risk), counts[None].astype(float))
    assert weighted[0] == pytest.approx(metric(name).score(y.repeat(counts), risk.repeat(counts)), abs=1e-7)


@pytest.mark.parametrize("risk", [[0.8, 0.7, 0.3, 0.2, 0.1], [0.8, 0.3, 0.3, 0.2, 0.1], [0.4] * 5])
def test_the_slope_is_undefined_without_overlap(risk):
    assert np.isnan(metric("calibration_slope").score(Y, np.array(risk)))
