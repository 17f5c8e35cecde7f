import numpy as np
import pytest
from helpers import draw
from sklearn.linear_model import LogisticRegression

from clinfw.stats import regression
from clinfw.stats.arrays import expit
from clinfw.stats.regression import Regression, fit_paths


def solve(x, y, l1_ratio, penalties, weights=None, use_jax=False):
    weights = np.ones(len(y)) if weights is None else weights
    (path,) = fit_paths([Regression(x, y, weights, l1_ratio, penalties)], use_jax)
    assert path.converged.all()
    return path.coef


def optimality_gap(x, y, l1_ratio, penalty, coef):
    """The largest breach of the Karush-Kuhn-Tucker conditions, which only the minimum meets."""
    residual, slopes = expit(coef[0] + x @ coef[1:]) - y, coef[1:]
    gradient, lasso = residual @ x / len(y) + penalty * (1 - l1_ratio) * slopes, penalty * l1_ratio
    breach = np.where(slopes == 0, np.abs(gradient) - lasso, np.abs(gradient + lasso * np.sign(slopes)))
    return max(abs(residual.mean()), breach.max())


@pytest.mark.parametrize("use_jax", [False, True])
@pytest.mark.parametrize(("name", "l1_ratio"), [("ridge", 0), ("lasso", 1), ("elastic_net", 0.5)])
def test_matches_glmnet(reference, name, l1_ratio, use_jax):
    data, expected = reference("logistic", "data.csv")
    coef = solve(data.drop("y").to_numpy(), data["y"].to_numpy(), l1_ratio, [0.1, 0.03, 0.005], use_jax=use_jax)
    wanted = np.array([expected[f"{name}_coef_{key}"] for key in ("0_1", "0_03", "0_005")])
    np.testing.assert_allclose(coef, wanted, atol=1e-6)
    assert ((coef == 0) == (wanted == 0)).all()


def test_a_two_by_two_table_gives_its_log_odds_ratio():
    # 1 of 4 unexposed and 3 of 4 exposed have the event: odds 1/3, odds ratio 9.
    x, y = np.repeat([[0.0], [1.0]], 4, axis=0), np.array([1, 0, 0, 0, 1, 1, 1, 0])
    np.testing.assert_allclose(solve(x, y, 0, [0])[0], np.log([1 / 3, 9]), atol=1e-7)


@pytest.mark.parametrize("shape", [(300, 8), (40, 150)])
def test_weighted_ridge_matches_scikit_learn(shape):
    x, y = draw(*shape)
    weights = np.random.default_rng(1).integers(1, 4, len(y)).astype(float)
    peer = LogisticRegression(C=1 / (weights.sum() * 0.05), solver="newton-cholesky", tol=1e-12).fit(x, y, weights)
    np.testing.assert_allclose(solve(x, y, 0, [0.05], weights)[0], np.r_[peer.intercept_, peer.coef_[0]], atol=1e-6)


@pytest.mark.parametrize("seed", range(40))
def test_every_solution_is_optimal(seed):
    rng = np.random.default_rng(seed)
    x, y = draw(rng.choice([30, 80, 900]), rng.choice([3, 70, 300]), seed, rng.choice([0, 0.5, 0.99]))
    x[:, -1] = x[:, 0]  # radiomics tables hold exact copies
    l1_ratio, penalties = rng.choice([0, 0.02, 0.5, 1]), np.geomspace(0.5, 0.002, rng.choice([2, 12]))
    penalties = penalties[rng.choice([0, -1]) :]  # a path, or a cold start at its end
    for penalty, coef in zip(penalties, solve(x, y, l1_ratio, penalties), strict=True):
        assert optimality_gap(x, y, l1_ratio, penalty, coef) < 1e-6


@pytest.mark.parametrize("l1_ratio", [0, 0.5])
def test_single_precision_paths_are_close_to_double(monkeypatch, l1_ratio):
    x, y = draw(6000, 30, correlation=0.5)
    penalties = np.geomspace(1, 1e-5, 8)
    exact = solve(x, y, l1_ratio, penalties)
    monkeypatch.setattr(regression, "SINGLE_PRECISION_CELLS", 0)
    assert 0 < np.abs(solve(x, y, l1_ratio, penalties) - exact).max() < 1e-3


def test_features_on_wild_scales_converge():
    x, y = draw(200, 3)
    scales = np.array([1e4, 1, 1e-2])
    np.testing.assert_allclose(solve(x * scales, y, 0, [0])[0, 1:] * scales, solve(x, y, 0, [0])[0, 1:], atol=1e-5)


def test_jax_is_left_in_single_precision():
    import jax.numpy as jnp

    solve(*draw(50, 3), 0, [0.1], use_jax=True)
    assert jnp.zeros(1).dtype == np.float32


@pytest.mark.parametrize(("rows", "columns"), [(80, 200), (400, 20)])
def test_a_cox_path_is_near_the_exact_fit_at_each_penalty(rows, columns):
    (x, _), rng = draw(rows, columns, correlation=0.3), np.random.default_rng(0)
    time, event = np.ceil(rng.exponential(10 * np.exp(x[:, 0] - x[:, 1]))), rng.random(rows) < 0.7
    path = Regression(x, event, np.ones(rows), 0.5, np.geomspace(0.5, 0.03, 12), time, rough=True)
    exact = fit_paths([path._replace(penalties=[penalty], rough=False) for penalty in path.penalties])
    np.testing.assert_allclose(fit_paths([path])[0].coef, [one.coef[0] for one in exact], atol=0.01)


def test_a_wide_elastic_net_needs_no_centring():
    x, y = draw(30, 300, correlation=0.9)
    x += np.random.default_rng(0).normal(0, 100, 300)
    assert optimality_gap(x, y, 0.02, 0.02, solve(x, y, 0.02, [0.02])[0]) < 1e-5
