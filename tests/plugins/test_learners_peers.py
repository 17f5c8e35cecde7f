"""Fits that are kept as plain arrays predict as scikit-learn does."""

import tracemalloc

import numpy as np
import pytest
from helpers import draw, make_problem
from sklearn import discriminant_analysis, ensemble, naive_bayes, neighbors, svm, tree

from clinfw.plugins import models
from clinfw.stats import trees
from clinfw.stats.arrays import expit

X, Y = draw(150, 6, correlation=0.3)
WEIGHTS, COPIES = 1 + np.arange(150) % 4 / 3, 1 + np.arange(150) % 3
PROBLEM, NEW = make_problem(X, Y, WEIGHTS), make_problem(*draw(80, 6, seed=1))
RATE = np.average(Y, weights=WEIGHTS)


def scores(model, problem=PROBLEM, x=NEW.x):
    return model.score(model.fit_score(problem), x)


def risks(model, problem=PROBLEM):
    return model.predict(model.fit(problem), NEW.features)


def test_svm_margins():
    linear = svm.LinearSVC(C=10 / WEIGHTS.sum(), dual=False, intercept_scaling=10).fit(X, Y, WEIGHTS)
    np.testing.assert_allclose(scores(models.LinearSVM(penalty=0.1)), linear.decision_function(NEW.x), atol=1e-10)
    rbf = svm.SVC(C=2, gamma=0.5 / X.var(axis=0).sum()).fit(X, Y, WEIGHTS)
    np.testing.assert_allclose(scores(models.RBFSVM(cost=2, gamma=0.5)), rbf.decision_function(NEW.x), atol=1e-10)


def test_naive_bayes():
    odds = np.diff(naive_bayes.GaussianNB(var_smoothing=0.1).fit(X, Y, WEIGHTS).predict_log_proba(NEW.x))[:, 0]
    ours = np.sinh(scores(models.NaiveBayes())) * 6**0.5
    np.testing.assert_allclose(ours, odds - np.log(RATE / (1 - RATE)), atol=1e-10)


@pytest.mark.parametrize("columns", [6, 200])
def test_discriminants_on_weights_equal_the_library_on_copies(columns):
    (x, y), new = draw(150, columns, correlation=0.3), draw(80, columns, seed=1)[0]
    problem, copies = make_problem(x, y, COPIES), (x.repeat(COPIES, axis=0), y.repeat(COPIES))
    prior = np.log(COPIES[y].sum() / COPIES[~y].sum())
    lda = discriminant_analysis.LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.5).fit(*copies)
    qda = discriminant_analysis.QuadraticDiscriminantAnalysis(solver="eigen", shrinkage=0.5).fit(*copies)
    np.testing.assert_allclose(scores(models.LDA(), problem, new) + prior, lda.decision_function(new), atol=1e-8)
    ours = np.sinh(scores(models.QDA(), problem, new)) * columns**0.5
    np.testing.assert_allclose(ours + prior, qda.decision_function(new), atol=1e-8)


@pytest.mark.parametrize(
    ("model", "rows", "columns"),
    [(models.LDA(), 30, 5000), (models.QDA(), 30, 5000), (models.KNN(neighbours=5), 5000, 2)],
)
def test_memory_is_not_quadratic(model, rows, columns):
    problem = make_problem(*draw(rows, columns))
    tracemalloc.start()
    model.predict(model.fit(problem), problem.features)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6  # a 5,000 x 5,000 matrix takes 200 MB


def test_knn():
    share = neighbors.KNeighborsClassifier(15).fit(X, Y).predict_proba(NEW.x)[:, 1]
    np.testing.assert_allclose(risks(models.KNN(), make_problem(X, Y)), (15 * share + 2 * Y.mean()) / 17)
    assert risks(models.KNN(neighbours=999)) == pytest.approx(RATE)


def test_knn_does_not_break_ties_by_the_files_order():
    problem = make_problem(np.zeros((400, 6)), np.arange(400) < 200)
    assert risks(models.KNN(neighbours=100), problem) == pytest.approx(0.5, abs=0.15)


def test_decision_tree():
    peer = tree.DecisionTreeClassifier(max_depth=3, min_samples_leaf=10, random_state=0).fit(X, Y, WEIGHTS)
    size = np.bincount(peer.apply(X), WEIGHTS)[peer.apply(NEW.x)]
    expected = (peer.predict_proba(NEW.x)[:, 1] * size + 2 * RATE) / (size + 2)
    np.testing.assert_allclose(risks(models.DecisionTree()), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("forest", "peer"),
    [(models.RandomForest, tree.DecisionTreeRegressor), (models.ExtraTrees, tree.ExtraTreeRegressor)],
)
def test_forests(forest, peer):
    model, state = forest(trees=20, min_leaf=2), np.random.RandomState(0)
    one = peer(min_samples_leaf=2, max_features="sqrt", random_state=state)
    votes = sum(one.fit(X, Y, own).predict(NEW.x) for own in model.tree_weights(PROBLEM))
    np.testing.assert_allclose(risks(model), (votes + 2 * RATE) / 22, atol=1e-6)


@pytest.mark.parametrize("peer", [tree.DecisionTreeClassifier, tree.ExtraTreeClassifier])
def test_the_trees_are_ginis_where_no_splits_tie(peer):
    weights, random_cuts = np.random.default_rng(0).exponential(size=(10, 150)), peer is tree.ExtraTreeClassifier
    grown = trees.grow(X, Y, weights, min_leaf=20, tried=2, random_cuts=random_cuts, seed=0)
    forest = trees.flatten(grown, lambda leaves: leaves[:, 0, 0])
    gini = peer(min_samples_leaf=20, max_features=2, random_state=np.random.RandomState(0))
    expected = np.mean([gini.fit(X, Y, counts).predict_proba(NEW.x)[:, 1] for counts in weights], axis=0)
    np.testing.assert_allclose(trees.average(forest, NEW.x, forest["values"]), expected, atol=1e-6)


def test_a_random_forest_resamples_whole_patients():
    problem = make_problem(X, Y, patients=np.arange(150) // 5 * 3)
    counts = np.array(list(models.RandomForest(trees=2000).tree_weights(problem))).reshape(2000, 30, 5)
    assert (counts == counts[..., :1]).all()
    assert (counts == 0).mean() == pytest.approx((29 / 30) ** 30, abs=0.01)


@pytest.mark.parametrize(("bins", "weights"), [(16, None), (255, WEIGHTS)])  # 255 leaves no quantile to be weighted
def test_hist_boosting(bins, weights):
    if bins < len(X):
        pytest.importorskip("sklearn", "1.9", reason="its quantiles were midpoints before")
    settings = {"max_iter": 20, "max_depth": 3, "max_bins": bins, "min_samples_leaf": 10, "l2_regularization": 1}
    peer = ensemble.HistGradientBoostingClassifier(**settings).fit(X.astype(np.float32), Y, weights)
    model, problem = models.HistBoosting(rounds=20, max_depth=3, bins=bins), make_problem(X, Y, weights)
    x = np.r_[X, NEW.x]
    np.testing.assert_allclose(scores(model, problem, x), peer.decision_function(x.astype(np.float32)), atol=1e-6)


@pytest.mark.parametrize("seed", range(6))
def test_hist_boosting_on_tied_values_at_any_depth(seed):
    x, y = draw(600, 4, seed)
    x = np.column_stack([x.round(seed % 2), np.ones(600)])
    depth, l2, min_leaf = 1 + seed, seed % 3, 10 + 5 * seed
    peer = ensemble.HistGradientBoostingClassifier(
        max_iter=8, max_depth=depth, max_leaf_nodes=None, min_samples_leaf=min_leaf, l2_regularization=l2
    ).fit(x.astype(np.float32), y)
    model = models.HistBoosting(rounds=8, max_depth=depth, min_leaf=min_leaf, l2=l2)
    expected = peer.decision_function(x.astype(np.float32))
    np.testing.assert_allclose(scores(model, make_problem(x, y), x), expected, atol=1e-6)


def test_hist_boosting_tries_a_share_of_the_features_at_each_split():
    def first_features(share):
        forest = models.HistBoosting(rounds=60, learning_rate=0.001, feature_share=share).fit_score(PROBLEM)
        return set(forest["feature"][forest["roots"]])

    assert (first_features(1), first_features(0.1)) == ({0}, set(range(6)))


def test_adaboost():
    odds = RATE / (1 - RATE)
    peer = ensemble.AdaBoostClassifier(n_estimators=20, learning_rate=0.5, random_state=0)
    peer.fit(X, Y, WEIGHTS * np.where(Y, 1, odds))
    summed = peer.decision_function(NEW.x) * peer.estimator_weights_.sum() / 2
    np.testing.assert_allclose(risks(models.AdaBoost(rounds=20)), expit(np.log(odds) + summed), atol=1e-6)
