"""Shared by the tests. All data made here are synthetic."""

import json
import subprocess
import sys
import zipfile
from functools import cache
from pathlib import Path

import attrs
import numpy as np
import polars as pl
import pytest

import clinfw
from clinfw.core.parsing.spec_parser import parse_spec
from clinfw.core.reading.loading import load_cohort
from clinfw.core.registry import Registry

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"


def shared(path):
    if not (SHARED / path).exists():
        pytest.skip(f"needs ../shared/{path}, which is not part of the project")
    return SHARED / path


@attrs.frozen
class Reference:
    """Reads a case's table and R's values for it. Tests get one from the fixture `reference`."""

    source: str  # "synthetic" for tests/reference, or "real" for ../shared/reference

    def path(self, name):
        return shared(f"reference/{name}") if self.source == "real" else ROOT / "tests/reference" / name

    def table(self, case, name):
        return pl.read_csv(self.path(f"{case}/{name}"))

    def __call__(self, case, name):
        return self.table(case, name), json.loads(self.path(f"{case}/expected.json").read_text())


def make_problem(x, y, weights=None, patients=None, seed=0, levels=None):
    x = np.asarray(x, dtype=float)
    names = np.array([f"x{j}" for j in range(x.shape[1])], dtype=object)
    return clinfw.Problem(
        clinfw.Features(x, names, levels or {}),
        y if isinstance(y, clinfw.Outcome) else clinfw.Outcome(np.asarray(y) == 1),
        np.ones(len(x)) if weights is None else np.asarray(weights, dtype=float),
        np.arange(len(x)) if patients is None else patients,
        seed,
    )


def fit_apply(transform, problem, new=None):
    """The transformed features, by default the training ones, with the counts of changes and the notes."""
    fitted, new = transform.fit(problem), problem.features if new is None else new
    changes = {what: counts.tolist() for what, counts in transform.changes(fitted, new).items()}
    return transform.apply(fitted, new), changes, " ".join(transform.notes(fitted))


def unlabelled(x, site=None, levels=None):
    """A problem for a transform that never looks at the outcome."""
    problem = make_problem(x, np.zeros(len(x)), levels=levels)
    site = None if site is None else np.array(list(site), dtype=object)
    return attrs.evolve(problem, features=attrs.evolve(problem.features, site=site))


def noise_auc(transforms, seeds=3, edit=lambda data: data):
    """The mean cross-validated AUC where the features are noise, and each patient has three similar lesions."""
    from sklearn.metrics import roc_auc_score

    aucs = []
    for seed in range(seeds):
        rng, patient = np.random.default_rng(seed), np.arange(120).repeat(3)
        x = rng.normal(size=(120, 80))[patient] + 0.3 * rng.normal(size=(360, 80))
        x[:, :5][rng.random((360, 5)) < 0.1] = np.nan
        data = pl.DataFrame(x, [f"x{j}" for j in range(80)]).with_columns(id=patient, y=patient % 2, site=patient % 3)
        spec = {
            "dataset": {"features": ["x*"], "id": "id", "site": "site"},
            "outcome": {"column": "y", "event": 1},
            "validation": {"folds": 3, "repeats": 1},
            "transforms": transforms,
            "models": [{"use": "logistic", "penalty": 0.1}],
        }
        plan = clinfw.check(spec, data=edit(data))
        (developed,) = plan.fit(jobs=1)
        assert not developed.failure
        tested = [one for one in developed.developments if len(one.split.test)]
        aucs += [roc_auc_score(plan.cohort.outcome.event[d.split.test], d.predictions["none"].risk) for d in tested]
    return np.mean(aucs)


def draw(rows, columns, seed=0, correlation=0.0):
    rng = np.random.default_rng(seed)
    x = np.sqrt(1 - correlation) * rng.normal(size=(rows, columns)) + np.sqrt(correlation) * rng.normal(size=(rows, 1))
    return x, rng.random(rows) < 1 / (1 + np.exp(0.3 - 1.5 * x[:, 0] + x[:, 1]))


def frame(rows=120, seed=0):
    x, y = draw(rows, 3, seed)
    sex = np.random.default_rng(seed + 1).choice(["F", "M"], rows)
    columns = {"id": [f"P{i:04}" for i in range(rows)], "a": x[:, 0], "b": x[:, 1], "c": x[:, 2], "sex": sex}
    return pl.DataFrame(columns | {"status": np.where(y, "dead", "alive")})


def table_spec(dataset=(), outcome=(), **rest):
    """A small, quick spec for `frame`."""
    return {
        "dataset": {"features": ["*"], "id": "id", **dict(dataset)},
        "outcome": {"column": "status", "event": "dead", **dict(outcome)},
        "validation": {"folds": 3, "inner_folds": 3, "repeats": 2},
        "models": ["logistic"],
        **rest,
    }


def synthetic_spec(dataset=(), **rest):
    return {
        "dataset": {"use": "synthetic", "patients": 150, "columns": 4, **dict(dataset)},
        "validation": {"folds": 3, "inner_folds": 3, "repeats": 2},
        "models": ["logistic"],
        **rest,
    }


def value(result, metric, column="estimate", **keys):
    keys = {"calibrator": "none", "subgroup": "all", **keys}
    return result.metrics.filter(metric=metric, **keys)[column].item()


def refusal(spec, data=None, **options):
    with pytest.raises(clinfw.InputError) as caught:
        clinfw.check(spec, data=data, **options)
    return str(caught.value)


@cache
def _validator():
    from jsonschema import Draft7Validator

    return Draft7Validator(clinfw.schema())


def schema_errors(spec):
    """As an editor finds them, to which TOML's dates are text."""
    return list(_validator().iter_errors(json.loads(json.dumps(spec, default=str))))


def cohort_of(spec, data=None):
    """The cohort alone, which may be too small to split."""
    return load_cohort(parse_spec(spec, Registry.installed(), data))


def load_refusal(spec, data=None):
    with pytest.raises(clinfw.InputError) as caught:
        cohort_of(spec, data)
    return str(caught.value)


def command(*arguments, python=sys.executable, **options):
    return subprocess.run([python, "-m", "clinfw", *map(str, arguments)], capture_output=True, text=True, **options)


def edit_index(model_file, target, old, new, times=-1):
    """Copy a saved model as someone would who unzips it, edits index.json, and zips it again."""
    with zipfile.ZipFile(model_file) as archive:
        entries = {name: archive.read(name) for name in sorted(archive.namelist(), reverse=True)}
    assert old.encode() in entries["index.json"]
    entries["index.json"] = entries["index.json"].replace(old.encode(), new.encode(), times)
    with zipfile.ZipFile(target, "w") as archive:
        for name, content in entries.items():
            archive.writestr(name, content)


def findings(spec, code, data=None):
    """The severity and message of each of the data's findings with this code."""
    return [(one.severity, one.message) for one in clinfw.check(spec, data=data).findings if one.code == code]
