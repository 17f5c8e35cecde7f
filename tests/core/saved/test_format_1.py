"""What was stored in format version 1 must open, and give the same risks, in every later release.

The fixtures are NEVER regenerated. If these tests fail, users' files have broken too: mend the code that loads.
`binary` and `competing` hold the record and the models of two runs on a synthetic cohort in PLCO's form. Each
`risks.csv` is what that run itself gave the patients of `patients.csv`, as an external cohort. `make.py` made the rest.
"""

import shutil

import numpy as np
import polars as pl
import pytest
from helpers import ROOT, edit_index
from polars.testing import assert_frame_equal

import clinfw
from clinfw.core.registry import Registry
from clinfw.core.storing.packing import unpack

FIXTURE = ROOT / "tests/fixtures/format_1"
STUDY, NEW_PATIENTS = FIXTURE / "study", FIXTURE / "study/synthetic_new_patients.csv"
MODEL_FILES = sorted(FIXTURE.glob("plugins/*/*.zip"))
EXTRAS = {"lightgbm": "lightgbm", "catboost": "catboost", "survival_forest": "sksurv"}


@pytest.mark.parametrize(
    ("run", "model"),
    [*(("binary", name) for name in ("logistic", "xgboost", "mlp", "random_forest", "stacking")), ("competing", "cox")],
)
def test_a_model_of_format_1_gives_its_stored_risks(run, model):
    loaded, stored = clinfw.load_model(FIXTURE / run, model), pl.read_csv(FIXTURE / run / "risks.csv")
    assert loaded.about.synthetic
    assert ["none", *loaded.pipeline.calibrators] == stored["calibrator"].unique(maintain_order=True).to_list()
    for (calibrator,), rows in stored.filter(model=model).group_by("calibrator"):
        table = loaded.calibrated(calibrator).apply(FIXTURE / "patients.csv").table
        assert table["plco_id"].to_list() == rows["id"].to_list()
        names = ["risk", *(name for name in rows.columns if name.startswith(("risk_", "set_")) and rows[name].count())]
        np.testing.assert_allclose(table[names].cast(pl.Float64), rows[names].cast(pl.Float64), rtol=0, atol=1e-6)


def assert_same_table(table, stored_file):
    """In the columns that the release gave. A later one may add others."""
    stored = pl.read_csv(stored_file)
    assert_frame_equal(table[stored.columns], stored, check_dtypes=False, rel_tol=0, abs_tol=1e-6)


@pytest.mark.parametrize(
    "path",
    [
        pytest.param(path, id=f"{path.parent.name}-{path.stem}", marks=[pytest.mark.slow] * (path.stem in EXTRAS))
        for path in MODEL_FILES
    ],
)
def test_each_plugins_model_gives_its_stored_risks(path):
    if path.stem in EXTRAS:
        pytest.importorskip(EXTRAS[path.stem])
    patients = FIXTURE / "patients.csv" if path.parent.name == "plco" else NEW_PATIENTS
    assert_same_table(clinfw.predict(path, patients).table, path.with_suffix(".csv"))


def plugins_in(pipeline):
    steps = [("model", pipeline["model"]), *(("transform", step) for step in pipeline["transforms"])]
    steps += [("calibrator", step) for step in pipeline["calibrators"].values()]
    return {(kind, step["settings"]["use"]) for kind, step in steps}


def test_every_savable_built_in_has_a_fixture():
    """A new plugin needs one from the release that first has it."""
    files = [*MODEL_FILES, *STUDY.glob("run/models/*.zip")]
    stored = {plugin for path in files for plugin in plugins_in(unpack(path)["pipeline"])}
    built_in = (entry for entry in Registry.installed().entries if entry.package == "clinfw")
    assert stored == {(entry.kind, entry.name) for entry in built_in if getattr(entry.plugin, "savable", False)}


@pytest.mark.parametrize("model", ["logistic", "xgboost"])
def test_a_run_folder_scores_with_every_calibrator(model):
    assert_same_table(clinfw.predict(STUDY / "run", NEW_PATIENTS, model=model).table, STUDY / f"risks/{model}.csv")


def test_a_run_folder_is_known_to_its_spec_and_kept_whole(tmp_path):
    study = shutil.copytree(STUDY, tmp_path / "study")
    rerun = clinfw.run(study / "spec.toml", study / "run")
    for stored in (path for path in (STUDY / "run").rglob("*") if path.is_file()):
        assert (rerun.earlier_run / stored.relative_to(STUDY / "run")).read_bytes() == stored.read_bytes()
    assert_frame_equal(rerun.splits, pl.read_parquet(STUDY / "run/splits.parquet"))


def test_a_run_folders_manifest_is_audited():
    codes = {finding.code for finding in clinfw.audit(STUDY / "run/manifest.json")}
    assert codes == {"NO_EXTERNAL_VALIDATION"}  # it had no external cohort


def test_a_model_of_format_1_whose_levels_were_swapped_does_not_load(tmp_path):
    run, levels, swapped = shutil.copytree(STUDY / "run", tmp_path / "run"), '["I", "II", "III"]', '["II", "I", "III"]'
    edit_index(run / "models/logistic.zip", tmp_path / "alone.zip", levels, swapped, times=1)
    edit_index(run / "models/logistic.zip", run / "models/logistic.zip", levels, swapped)
    for path in (tmp_path / "alone.zip", run / "models/logistic.zip", run):
        with pytest.raises(clinfw.InputError, match="altered or replaced since it was saved"):
            clinfw.load_model(path, "logistic")
