"""The examples still give the metrics of the first release, which tests/fixtures/format_1/make.py stored."""

import runpy
import tomllib

import polars as pl
import pytest
from helpers import ROOT, shared

import clinfw

KEY = ["model", "calibrator", "feature_set", "set", "subgroup", "metric"]
# Training in single precision lets another processor's or library's rounding grow.
ROUNDED = pl.col("model").str.contains("mlp|xgboost|age only|selected")


@pytest.mark.parametrize(
    "name",
    [
        *("breast_cancer", "synthetic_lesions", "plugin"),
        *(pytest.param(name, marks=pytest.mark.slow) for name in ("lung_screening", "metabric")),
    ],
)
def test_an_example_gives_its_stored_metrics(name):
    path = ROOT / "examples" / ("plugin/spec.toml" if name == "plugin" else f"{name}.toml")
    spec, package = tomllib.loads(path.read_text("utf-8")), runpy.run_path(ROOT / "examples/plugin/clinfw_example.py")
    if name == "metabric":
        spec["dataset"]["path"] = shared("data/metabric-kaggle/METABRIC_RNA_Mutation.csv.gz")
    result = clinfw.run(spec, plugins=[package["Centroid"], package["TjurR2"]])
    stored = pl.read_csv(ROOT / f"tests/fixtures/format_1/examples/{name}.csv")
    both = stored.join(result.metrics, KEY, how="left", suffix="_now")
    for column in ("estimate", "low", "high", "n", "events"):
        then, now = pl.col(column), pl.col(f"{column}_now")
        allowed = pl.when(ROUNDED).then(1e-3).otherwise(1e-6) * (1 + then.abs())
        same = ((then - now).abs() <= allowed).fill_null(then.is_null() & now.is_null())
        assert both.filter(~same).select(*KEY, then, now).rows() == []
