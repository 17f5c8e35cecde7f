import numpy as np
import pytest
from helpers import synthetic_spec, value
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression

import clinfw
from clinfw.plugins.calibrators import Beta, Conformal, Intercept, Isotonic, Platt, Temperature, VennAbers
from clinfw.stats.arrays import expit, logit


def fit(calibrator, y, risk):
    return calibrator.fit(clinfw.Outcome(np.asarray(y) == 1), np.asarray(risk, dtype=float), np.ones(len(y)))


def test_platt_matches_r(reference):
    data, expected = reference("binary", "predictions.csv")
    wanted = {"intercept": expected["calibration_joint_intercept"], "slope": expected["calibration_slope"]}
    assert fit(Platt(), data["y"], data["p"]) == pytest.approx(wanted, abs=1e-7)


@pytest.mark.parametrize("calibrator", [Platt(), Temperature()])
def test_two_risks_are_mapped_to_their_observed_rates(calibrator):
    y, risk = [1, 0, 0, 0, 1, 1, 1, 0], [0.1] * 4 + [0.9] * 4
    fitted = fit(calibrator, y, risk)
    assert fitted["slope"] == pytest.approx(0.5)  # log(3) / log(9)
    np.testing.assert_allclose(calibrator.apply(fitted, np.array([0.1, 0.9])), [0.25, 0.75])


@pytest.mark.parametrize("calibrator", [Platt(), Temperature()])
def test_separated_risks_get_platts_targets(calibrator):
    fitted = fit(calibrator, [0, 0, 0, 1, 1, 1], [0.2] * 3 + [0.8] * 3)
    np.testing.assert_allclose(calibrator.apply(fitted, np.array([0.2, 0.8])), [1 / 5, 4 / 5])


@pytest.mark.parametrize("risk", [[0.9, 0.2, 0.8, 0.1, 0.3], [0.3] * 5])
def test_platt_never_reverses_the_order(risk):
    fitted = fit(Platt(), [0, 0, 0, 1, 1], risk)
    np.testing.assert_allclose(Platt().apply(fitted, np.array([0.1, 0.9])), 0.4)
    assert Platt().notes(fitted)


def test_the_intercept_alone_matches_the_observed_rate():
    # Odds of 1 where 1/3 is observed.
    assert fit(Intercept(), [1, 0, 0, 0], [0.5] * 4) == pytest.approx({"intercept": -np.log(3), "slope": 1})


def miscalibrated(rows, seed):
    rng = np.random.default_rng(seed)
    risk = rng.uniform(0.02, 0.98, rows).round(2 if seed % 2 else 9)
    return (rng.random(rows) < risk**2).astype(int), risk


def test_beta_is_a_regression_on_two_logs():
    y, risk = miscalibrated(3000, 0)
    x = np.column_stack([np.log(risk), -np.log(1 - risk)])
    peer = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12).fit(x, y)
    np.testing.assert_allclose(Beta().apply(fit(Beta(), y, risk), risk), peer.predict_proba(x)[:, 1], atol=1e-7)


def test_beta_stays_monotone_when_the_rates_are_not():
    risk = np.linspace(0.01, 0.99, 300)
    assert (np.diff(Beta().apply(fit(Beta(), (risk > 0.3) & (risk < 0.8), risk), risk)) >= 0).all()


@pytest.mark.parametrize("seed", range(4))
def test_isotonic_matches_scikit_learn_but_never_says_certain(seed):
    (y, risk), new = miscalibrated(99, seed), np.linspace(0, 1, 50)
    peer = IsotonicRegression(y_min=0.005, y_max=0.995, out_of_bounds="clip").fit(risk, y)
    np.testing.assert_allclose(Isotonic().apply(fit(Isotonic(), y, risk), new), peer.predict(new))


@pytest.mark.parametrize("seed", range(12))
def test_venn_abers_equals_refitting_isotonic_regression_for_each_row(seed):
    y, risk = miscalibrated(10 + 8 * seed, seed)
    new = np.r_[0, 1, risk[:8], np.random.default_rng(seed).random(8)]
    expected = [[IsotonicRegression().fit(np.r_[risk, r], np.r_[y, k]).predict([r])[0] for k in (0, 1)] for r in new]
    np.testing.assert_allclose(VennAbers().apply(fit(VennAbers(), y, risk), new).interval, expected, atol=1e-12)


def test_conformal_takes_the_finite_sample_quantile():
    # Of 19 scores, the ceil(20 * 0.9) = 18th.
    fitted = fit(Conformal(), np.zeros(19), np.arange(1, 20) / 100)
    sets = Conformal().apply(fitted, np.array([0.18, 0.181, 0.83])).set
    assert sets.tolist() == [[True, False], [False, False], [False, True]]


def test_too_small_a_calibration_set_gives_the_full_set():
    fitted = fit(Conformal(), [0, 1] * 4, [0.1, 0.9] * 4)
    assert Conformal().apply(fitted, np.array([0.0, 0.5, 1.0])).set.all()


@pytest.mark.parametrize("mode", ["marginal", "class_conditional"])
@pytest.mark.parametrize("size", [30, 300])
def test_sets_keep_their_coverage_even_for_miscalibrated_risks(mode, size):
    rng, conformal, covered = np.random.default_rng(0), Conformal(mode=mode), []
    for _ in range(600):
        true = expit(rng.normal(-1.5, 1.5, size + 200))
        y, risk = (rng.random(len(true)) < true).astype(int), expit(2 * logit(true) + 1)
        sets = conformal.apply(fit(conformal, y[:size], risk[:size]), risk[size:]).set
        hit, new = sets[np.arange(200), y[size:]], y[size:]
        covered.append([hit.mean(), hit[new == 0].mean(), hit[new == 1].mean()])
    promised = np.mean(covered, axis=0)[: 1 if mode == "marginal" else 3]
    assert (promised > 0.9 - 0.006).all()  # three simulation errors
    assert size == 30 or (promised < 0.92).all()


@pytest.mark.parametrize(
    ("validation", "rows", "word"),
    [
        ({"use": "holdout", "calibration": 0.3}, 1, "guaranteed"),
        ({"use": "holdout", "calibration": 0.3}, 2, "approximate"),
        ({"use": "holdout", "validation": 0.3}, 1, "approximate"),  # it also served tuning
        ({"repeats": 1}, 1, "approximate"),
    ],
)
def test_coverage_is_called_guaranteed_only_when_it_is(validation, rows, word):
    result = clinfw.run(synthetic_spec({"rows_per_patient": rows}, validation=validation, calibrators=["conformal"]))
    assert word in value(result, "coverage", "note", calibrator="conformal")
    assert 0.9 < value(result, "set_size", calibrator="conformal") <= 2
    assert "coverage" not in result.metrics.filter(calibrator="none")["metric"]


def test_the_intercept_is_found_from_saturated_risks():
    rng = np.random.default_rng(0)
    for _ in range(200):
        risk, y = expit(rng.normal(rng.choice([-30, 0, 30]), 40, 12)), np.arange(12) < rng.integers(1, 12)
        assert Intercept().apply(fit(Intercept(), y, risk), risk).mean() == pytest.approx(y.mean(), abs=1e-6)
