import builtins
import sys
import threading

import attrs
import numpy as np
import pytest
from helpers import frame
from metabric_files import study, write

import clinfw
from clinfw.core.libraries import ALWAYS_IMPORTED
from clinfw.core.registry import Registry
from clinfw.plugins.models import XGBoost

# The extras, and what needs a side table or particular columns, have their own files.
ELSEWHERE = ("netcal", "survival_forest", "lightgbm", "catboost", "umap", "select_stable", "plcom2012", "saved")
BUILT_IN = [e for e in Registry.installed().entries if e.package == "clinfw" and e.name not in ELSEWHERE]
PARAMETERS = {
    "table": {"data": frame()},
    **{name: {"epochs": 15} for name in ("mlp", "mlp_survival")},
    **{name: {"members": ("logistic", "xgboost")} for name in ("voting", "stacking")},
    **{name: {"k": 3, "trees": 5} for name in ("select", "select_forest")},
    "plco": {"synthetic": True, "rows": 500},
    "equation": {"intercept": -1.0, "terms": ({"column": "x0", "coefficient": 0.5},)},
    "temporal": {"column": "year"},
    "given_folds": {"column": "year"},
    "bootstrap": {"resamples": 20},
    "learning_curve": {"shares": (0.5, 1.0), "folds": 2, "repeats": 1},
    "explanations": {"shuffles": 1, "shap_rows": 10},
    "ablation": {"groups": {"first": ("x0",)}},
    "instability": {"resamples": 10},
    "screening": {
        "rule": "sex",
        "preset": "low_dose_ct",
        "programme": {"outcome_years": 6},
        "willingness_to_pay": 100_000,
    },
    "permutation": {"permutations": 5},
    **{name: {"threshold": 0.3} for name in ("sensitivity", "specificity", "ppv", "npv", "net_benefit")},
}
MEMBERS = [XGBoost]
SKLEARN_BASE = ("sklearn", "sklearn.base", "sklearn.pipeline", "sklearn.utils.validation")


@pytest.fixture
def imports(monkeypatch):
    """The libraries' modules that clinfw's functions import, each with whether a worker thread did so."""
    seen, real_import = set(), builtins.__import__

    def spy(name, globals=None, locals=None, fromlist=(), level=0):
        module = real_import(name, globals, locals, fromlist, level)
        in_function = globals is not locals and (globals or {}).get("__name__", "").startswith("clinfw.")
        if in_function and name.partition(".")[0] not in {*sys.stdlib_module_names, "clinfw", "polars", "numpy"}:
            submodules = [f"{name}.{part}" for part in fromlist or () if f"{name}.{part}" in sys.modules]
            in_worker = threading.current_thread() is not threading.main_thread()
            seen.update((imported, in_worker) for imported in submodules or [name] if imported != "threadpoolctl")
        return module

    monkeypatch.setattr(builtins, "__import__", spy)
    return seen


@pytest.mark.parametrize("entry", BUILT_IN, ids=lambda entry: f"{entry.kind}-{entry.name}")
def test_every_built_in_keeps_its_contract(entry, tmp_path, imports):
    local = {"path": write(tmp_path, study())} if entry.name == "metabric" else {}  # or it would download
    clinfw.check_plugin(entry.plugin, **PARAMETERS.get(entry.name, {}), **local)
    # All that a worker may import has been imported before it starts. Data sets and figures stay on the main thread.
    fitted = entry.kind in ("transform", "model", "calibrator")
    plugins = [entry.plugin, *(MEMBERS if issubclass(entry.plugin, clinfw.Ensemble) else ())]
    declared = {*ALWAYS_IMPORTED, *(module for plugin in plugins for module in plugin.requires)}
    declared |= {module.partition(".")[0] for module in declared}
    declared |= {*SKLEARN_BASE} if issubclass(entry.plugin, clinfw.SklearnModel) else set()
    assert {module for module, in_worker in imports if fitted or in_worker} - declared == set()


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("logistic", {"l1_ratio": 0.7}),
        ("logistic", {"solver": "sgd", "epochs": 10}),
        ("logistic", {"solver": "sgd", "epochs": 10, "validation_share": 0.2}),
        ("logistic", {"backend": "jax", "l1_ratio": 1}),
        ("cox", {"l1_ratio": 1, "ties": "breslow", "follow_up": "horizon"}),
        ("cox", {"backend": "jax", "l1_ratio": 0.5}),
        ("mlp", {"batch_norm": True, "dropout": 0.3, "epochs": 15, "class_weight": "balanced"}),
    ],
)
def test_other_solvers_keep_the_contract(name, parameters):
    clinfw.check_plugin(Registry.installed().get(clinfw.Model, name), **parameters)


@attrs.frozen
class Flat(clinfw.Model):
    """Predicts the prevalence."""

    name = "flat"

    def fit(self, problem):
        return {"risk": problem.y.mean()}

    def predict(self, fitted, features):
        return np.full(len(features), fitted["risk"])


def variant(base, **methods):
    return attrs.frozen(type("Variant", (base,), {"__doc__": "A variant.", "name": "variant", **methods}))


def pooled(cls, jobs):
    return [[{"risk": np.mean([p.y.mean() for p, _ in jobs])}] * len(candidates) for _, candidates in jobs]


def summed(self, fitted, features):
    return features.replace(features.values.cumsum(axis=1))


def test_a_sound_plugin_passes():
    assert clinfw.check_plugin(variant(Flat)) is None


@pytest.mark.parametrize(
    ("base", "methods", "rule"),
    [
        (Flat, {"fit_batch": classmethod(pooled)}, "must not affect each other"),
        (Flat, {"fit": lambda s, p: {"risk": np.random.default_rng().beta(0.9, 0.9, 99).mean()}}, "same fit"),
        (Flat, {"predict": lambda s, f, x: x.values[:, 0]}, "outside 0 to 1"),
        (Flat, {"predict": lambda s, f, x: x.values[:, 0].argsort().argsort() / len(x)}, "depend on others"),
        (Flat, {"fit": lambda s, p: {"risk": 0.5, "code": print}}, "not plain data"),
        (Flat, {"linear": lambda s, f: clinfw.Linear(0, np.ones(6))}, "add up to its risks"),
        (clinfw.Transform, {"columnwise": True, "fit": lambda s, p: {}, "apply": summed}, "depend on another"),
        (clinfw.Model, {}, "neither `fit` nor `fit_batch`"),
        (clinfw.Metric, {"score": lambda s, y, r: r[0]}, "order of rows"),
        (clinfw.Metric, {"score": lambda s, y, r: abs(y - r).mean(), "direction": "maximize"}, "direction"),
        (clinfw.Analysis, {"run": lambda s, study: 1 / 0}, "ZeroDivisionError"),
    ],
)
def test_a_broken_contract_is_named(base, methods, rule):
    with pytest.raises(AssertionError, match=rule):
        clinfw.check_plugin(variant(base, **methods), tolerance=1e-9)
