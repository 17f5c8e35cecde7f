"""Wrapping a scikit-learn classifier."""

import re
from concurrent.futures import ThreadPoolExecutor

import attrs
import numpy as np
import pytest
from helpers import ROOT, draw, make_problem, synthetic_spec, value
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.ensemble import BaggingClassifier, GradientBoostingClassifier, HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_info, threadpool_limits

import clinfw
from clinfw.core.registry import Registry
from clinfw.plugins import models

X, Y = draw(120, 3)
PATIENTS = np.random.default_rng(0).integers(40, size=120)
LESIONS = make_problem(np.c_[PATIENTS, X], Y, patients=PATIENTS)
WEIGHTED = make_problem(X, Y, 1 + np.arange(120) % 3)
MEETINGS = []  # (patients fitted on, patients scored)


@attrs.frozen
class Wrapped(clinfw.SklearnModel):
    """Any estimator."""

    name = "wrapped"
    given: object

    def estimator(self, problem):
        return self.given


@attrs.frozen
class Calibrated(Wrapped):
    calibrate = True


class Spy(ClassifierMixin, BaseEstimator):
    def __init__(self, setting=0):
        self.setting = setting

    def fit(self, x, y):
        self.classes_, self.seen_ = np.unique(y), set(x[:, 0])
        self.threads_ = self.setting == "threads" and openmp_threads()
        return self

    def decision_function(self, x):
        MEETINGS.append((self.seen_, set(x[:, 0])))
        return x[:, 1]

    def predict(self, x):
        return (self.decision_function(x) > 0).astype(int)


def openmp_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "openmp"}


def risks(model, problem):
    return model.predict(model.fit(problem), problem.features)


@pytest.mark.parametrize(
    "estimator",
    [
        Spy(),
        CalibratedClassifierCV(Spy()),
        make_pipeline(FunctionTransformer(), CalibratedClassifierCV(Spy(), cv=3)),
        GridSearchCV(Spy(), {"setting": [0, 1]}),
    ],
)
def test_no_inner_split_divides_a_patient(estimator):
    MEETINGS.clear()
    Wrapped(estimator).fit(attrs.evolve(LESIONS, weights=WEIGHTED.weights * 0.7))  # so rows are copied too
    assert len(MEETINGS) >= 5
    assert not any(fitted & scored for fitted, scored in MEETINGS)


def test_the_spy_sees_the_librarys_own_split():
    MEETINGS.clear()
    CalibratedClassifierCV(Spy()).fit(LESIONS.x, Y)
    assert all(fitted & scored for fitted, scored in MEETINGS)


@pytest.mark.parametrize("cls", [models.LinearSVM, models.RBFSVM, models.NaiveBayes, models.LDA, models.QDA])
def test_built_in_scores_are_calibrated_on_other_patients(cls):
    class Spied(cls):
        def fit_score(self, problem):
            return super().fit_score(problem) | {"seen": set(problem.x[:, 0])}

        def score(self, learned, x):
            MEETINGS.append((learned["seen"], set(x[:, 0])))
            return super().score(learned, x)

    MEETINGS.clear()
    Spied().fit(LESIONS)
    assert not any(fitted & scored for fitted, scored in MEETINGS)
    assert set().union(*(scored for _, scored in MEETINGS)) == set(PATIENTS)


@pytest.mark.parametrize(
    ("estimator", "setting"),
    [
        (HistGradientBoostingClassifier(max_iter=3, early_stopping=True), "early_stopping"),
        (GradientBoostingClassifier(n_estimators=3, n_iter_no_change=2), "n_iter_no_change"),
    ],
)
def test_early_stopping_is_switched_off(estimator, setting, monkeypatch):
    monkeypatch.setattr(f"{type(estimator).__module__}.train_test_split", lambda *_, **__: 1 / 0)
    model = Wrapped(estimator)
    assert setting in model.notes(model.fit(LESIONS))[0]
    with pytest.raises(ZeroDivisionError):
        estimator.fit(X, Y)


@pytest.mark.filterwarnings("error")
def test_libsvms_own_probabilities_are_replaced():
    np.testing.assert_array_equal(risks(Wrapped(SVC(probability=True)), LESIONS), risks(Wrapped(SVC()), LESIONS))


def test_a_split_that_cannot_be_mended_is_refused_where_it_would_divide_a_patient():
    model = Wrapped(BaggingClassifier(CalibratedClassifierCV(SVC(), cv=2), n_estimators=2))
    with pytest.raises(clinfw.FitError, match="`estimator__cv` would split a patient"):
        model.fit(LESIONS)
    assert risks(model, make_problem(X, Y)).std() > 0.1


def test_a_score_that_only_recognises_patients_gives_flat_risks():
    rng, patients = np.random.default_rng(0), np.arange(200).repeat(4)
    x, y = rng.normal(size=(200, 10))[patients], (rng.random(200) < 0.3)[patients]
    model = Calibrated(KNeighborsClassifier(3))
    assert np.ptp(risks(model, make_problem(x, y, patients=patients))) < 0.25
    assert np.ptp(risks(model, make_problem(x, y))) > 0.75  # the same rows, with nobody told whose they are


@pytest.mark.parametrize("constant", [False, True])
def test_a_worthless_score_gives_the_rate_and_a_note(constant):
    model, problem = Wrapped(Spy()), make_problem(np.c_[PATIENTS, 0.1 - X[:, 0] * (not constant)], Y)
    assert risks(model, problem) == pytest.approx(Y.mean(), abs=0.01)
    assert "barely differ" in model.notes(model.fit(problem))[0]


def test_one_patient_with_the_event_is_too_few():
    with pytest.raises(clinfw.FitError, match="2 patients of each outcome, and a training fold has 1"):
        models.LDA().fit(make_problem(X, PATIENTS[0] == PATIENTS, patients=PATIENTS))


@pytest.mark.parametrize("step", [StandardScaler(copy=False), PCA(2)], ids=["takes weights", "takes none"])
def test_weights_count_as_copies_in_every_step(step):
    pipeline, copies = make_pipeline(step, LogisticRegression(C=0.02, tol=1e-10)), WEIGHTED.weights.astype(int)
    ours = risks(Wrapped(pipeline), WEIGHTED)
    expected = pipeline.fit(X.repeat(copies, axis=0), Y.repeat(copies)).predict_proba(X.copy())[:, 1]
    np.testing.assert_allclose(ours, expected, atol=1e-7)


def test_the_seed_reaches_a_nested_estimator():
    model = Wrapped(make_pipeline(StandardScaler(), SGDClassifier(loss="log_loss", alpha=0.1)))
    first, again, other = (risks(model, make_problem(X, Y, seed=seed)) for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).all()


def test_a_fit_in_a_worker_has_one_thread():
    def work():
        with threadpool_limits(3, "openmp"):
            return Wrapped(Spy("threads")).fit_score(LESIONS)["estimator"].threads_, openmp_threads()

    with ThreadPoolExecutor(1) as pool:
        inside, after = pool.submit(work).result()
    assert 1 in inside
    assert after == {3}


def test_the_manuals_plugin_works():
    namespace = {"__name__": __name__}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/models.md").read_text(), re.S)[1], namespace)
    clinfw.check_plugin(namespace["PCARidge"])
    result = clinfw.run(synthetic_spec(models=["pca_ridge"]), plugins=namespace["clinfw_models"](), quick=True)
    assert value(result, "auc", model="pca_ridge") > 0.7


def test_the_manual_lists_every_model():
    listed = re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/models.md").read_text(), re.M)
    entries = Registry.installed().entries
    assert {entry.name for entry in entries if (entry.kind, entry.package) == ("model", "clinfw")} <= set(listed)
