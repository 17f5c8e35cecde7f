import numpy as np
import pytest

from clinfw.stats.meta import pool


@pytest.mark.parametrize(
    ("reference", "file", "prefix"),
    [
        ("synthetic", "estimates.csv", ""),
        ("synthetic", "estimates_floored.csv", "floored_"),
        ("real", "estimates.csv", ""),
    ],
    indirect=["reference"],
)
def test_matches_metafor(reference, file, prefix):
    data, expected = reference("meta", file)
    fit = pool(data["estimate"].to_numpy(), data["se"].to_numpy())._asdict()
    names = {"estimate": "pooled", "se": "pooled_se", "low": "hartung_knapp_low", "high": "hartung_knapp_high"}
    wanted = {name: expected[prefix + names.get(name, name)] for name in fit}
    assert fit.pop("i2") == pytest.approx(wanted.pop("i2"), rel=1e-5)  # a percentage
    assert fit == pytest.approx(wanted, abs=1e-6)


def test_equal_errors_by_hand():
    # With equal errors, REML's total variance is the sample variance, here 4; and t(2) is 4.3027.
    fit = pool(np.array([1.0, 3, 5]), np.ones(3))
    assert (fit.estimate, fit.tau2, fit.q, fit.i2) == pytest.approx((3, 3, 8, 75), abs=1e-5)
    assert fit.high == pytest.approx(3 + 4.302653 * (4 / 3) ** 0.5)
    assert fit.prediction_high == pytest.approx(3 + 4.302653 * (3 + 4 / 3) ** 0.5)


def test_sites_that_agree_never_narrow_the_interval():
    fit = pool(np.array([1.0, 1, 1, 1]), np.ones(4))
    assert (fit.tau2, fit.hartung_knapp_se) == (0, 0.5)
