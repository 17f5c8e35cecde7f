"""Time-to-event runs on whole cohorts, against published figures and R's."""

import tomllib

import numpy as np
import polars as pl
import pytest
from helpers import ROOT, shared, value

import clinfw
from clinfw.core.scored import collect
from clinfw.plugins.metrics import HarrellC

KAGGLE = "data/metabric-kaggle/METABRIC_RNA_Mutation.csv.gz"
COHORTS = ("metabric", "gbsg", "support", "whas", "veteran", "grace")


@pytest.mark.parametrize("name", COHORTS)
def test_plain_cox_reproduces_the_survival_benchmark(name):
    data = pl.read_csv(shared(f"data/survival-benchmark/{name}.csv.gz"), infer_schema_length=None)
    plan = clinfw.check(
        {
            "dataset": {"features": ["*"], "categorical": ["mitype", "year"] * (name == "whas")},
            "outcome": {"column": "status", "event": 1, "time": "time", "horizon": data["time"].quantile(0.3)},
            "validation": {"use": "given_folds", "path": shared(f"data/survival-benchmark/{name}.folds.csv.gz")},
            "preprocess": ["encode", "scale"],
            "models": [{"use": "cox", "penalty": 0}],
        },
        data=data,
    )
    samples = next(collect(plan.fit()[0], plan.cohort, {})).samples()
    own = sum(sample.value(HarrellC(tied_times="left_out")) for sample in samples) / len(samples)
    scores = pl.read_csv(shared("data/survival-benchmark/published_scores.csv"), null_values="NA")
    published = scores.filter(pl.col("tune_measure").str.contains("harrell_c"), task_id=name, learner_id="CPH")
    assert own == pytest.approx(published["harrell_c"].item(), abs=0.001)


def rotterdam_and_gbsg(reference):
    """With the features of R's model, and the columns `id`, `time` and `event`."""
    rotterdam, gbsg = (reference.table("cohorts", f"{name}.csv") for name in ("rotterdam", "gbsg"))
    relapsed = pl.col("recur") == 1
    rotterdam = rotterdam.with_columns(
        status=pl.max_horizontal("recur", "death"), rfstime=pl.when(relapsed).then("rtime").otherwise("dtime")
    )
    size = pl.when(pl.col("size") <= 20).then(pl.lit("<=20")).when(pl.col("size") <= 50).then(pl.lit("20-50"))
    gbsg = gbsg.with_columns(size=size.otherwise(pl.lit(">50")))
    derived = {"grade3": pl.col("grade") == 3, "log_nodes": pl.col("nodes").log1p(), "log_pgr": pl.col("pgr").log1p()}
    columns = {"id": "pid", "time": "rfstime", "event": "status", **derived}
    return [cohort.select("age", "meno", "size", "hormon", **columns) for cohort in (rotterdam, gbsg)]


def test_a_cox_model_goes_to_an_external_cohort_as_in_r(reference):
    if reference.source == "real":
        development, external = rotterdam_and_gbsg(reference)
    else:
        development, external = (reference.table("survival", f"{name}.csv") for name in ("development", "external"))
    risks, expected = reference("survival", "predictions.csv")
    spec = {
        "dataset": {"features": ["*"], "id": "id"},
        "outcome": {"column": "event", "event": 1, "time": "time", "horizon": expected["horizon"]},
        "preprocess": ["encode", "scale"],  # R does not clip
        "models": [{"use": "cox", "penalty": 0}],
        "external": [{"label": "other", "data": external}],
    }
    result = clinfw.run(spec, data=development)
    assert not result.failures
    np.testing.assert_allclose(result.predictions.filter(set="other")["risk"], risks["risk"], atol=1e-6)
    for name in ("harrell_c", "uno_c", "auc", "brier", "oe_ratio", "calibration_slope", "ici"):
        assert value(result, name, set="other") == pytest.approx(expected[name], abs=1e-5)


def test_metabric_has_412_deaths_in_five_years():
    outcome = clinfw.check({"dataset": {"use": "metabric", "path": shared(KAGGLE)}}).cohort.outcome
    assert (len(outcome), outcome.event.sum(), (~outcome.known).sum()) == (1904, 412, 60)


@pytest.mark.slow
def test_the_metabric_example():
    spec = tomllib.loads((ROOT / "examples/metabric.toml").read_text())
    spec["dataset"]["path"] = shared(KAGGLE)
    result = clinfw.run(spec)
    assert not result.failures
    assert value(result, "auc", model="xgboost") >= 0.755
    assert value(result, "auc", model="logistic") >= 0.745
    ece = {
        name: value(result, "ece", model="weighted mlp", calibrator=name) for name in ("none", "temperature", "platt")
    }
    assert min(ece["none"], ece["temperature"]) > 0.15
    assert ece["platt"] < 0.04


@pytest.mark.slow
@pytest.mark.parametrize(("study", "folder", "pipelines"), [("shedden", "shedden", 12), ("lung1", "lung1-survival", 6)])
def test_the_benchmark_studies(study, folder, pipelines):
    shared(f"data/{folder}")
    pytest.importorskip("sksurv", reason="needs the extra `forests`")
    result = clinfw.run(ROOT / f"benchmarks/studies/{study}.toml")
    assert not result.failures
    assert result.tables["marginal_means"]["se"].count() == pipelines
    assert result.metrics.filter(metric="harrell_c")["low"].max() > 0.5
