import json

import attrs
import polars as pl
import pytest
from helpers import command, frame, table_spec

import clinfw


def test_the_run_folder_has_the_documented_files_and_columns(tmp_path):
    data = frame()
    data = data.with_columns(data["status"].scatter([0], None))
    clinfw.run(table_spec({"subgroups": ["sex"]}, calibrators=["platt"]), tmp_path, data=data)
    metrics = pl.read_csv(tmp_path / "metrics.csv")
    columns = "model calibrator feature_set set subgroup metric estimate low high method n events note"
    assert metrics.columns == columns.split()
    assert set(metrics["subgroup"]) == {"all", "sex=F", "sex=M"}
    assert (
        metrics.select((pl.col("low") <= pl.col("estimate")) & (pl.col("estimate") < pl.col("high"))).to_series().all()
    )
    assert metrics["method"].null_count() == 0

    predictions = pl.read_parquet(tmp_path / "predictions.parquet")
    assert predictions.columns == "model calibrator feature_set set repeat fold row id risk".split()
    assert len(predictions) == 119 * 2 * 2
    assert data["id"].gather(predictions["row"]).to_list() == predictions["id"].to_list()

    splits = pl.read_parquet(tmp_path / "splits.parquet").filter(split="test")
    assert set(splits["repeat", "fold", "patient_id"].rows()) == set(predictions["repeat", "fold", "id"].rows())

    record = json.loads((tmp_path / "run.json").read_text())
    assert (record["format_version"], record["spec"]["validation"]["folds"]) == (1, 3)
    assert record["chosen_settings"][0]["settings"]["penalty"] > 0
    written = {path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*") if path.is_file()}
    assert {name for name in written if not name.startswith(".clinfw/")} == {"run.json", *record["files"]}


def test_a_rerun_replaces_its_own_files_and_no_others(tmp_path):
    clinfw.run(table_spec(), tmp_path, data=frame())
    (tmp_path / "tables/mine.csv").write_text("mine")
    clinfw.run(table_spec(models=[{"use": "logistic", "penalty": 1}]), tmp_path, data=frame())
    assert (tmp_path / "tables/mine.csv").read_text() == "mine"
    assert not (tmp_path / "tables/trials.csv").exists()


def files_in(folder):
    record = json.loads((folder / "run.json").read_bytes())
    return {name: (folder / name).read_bytes() for name in ["run.json", *record["files"]]}


@attrs.frozen
class Failing(clinfw.Model):
    name = "failing"
    simple = True

    def fit(self, problem):
        raise MemoryError


QUICK = {"validation": {"use": "holdout"}, "baseline": False}
RIDGE = {"use": "logistic", "label": "mine", "penalty": 1}


@pytest.mark.parametrize(
    "models",
    [[{"use": "failing", "label": "mine"}], ["lda"], [RIDGE | {"penalty": 2}]],
    ids=["failed", "left out", "other settings"],
)
def test_a_rerun_keeps_the_run_whose_model_it_does_not_repeat(tmp_path, models):
    clinfw.run(table_spec(models=[RIDGE], **QUICK), tmp_path, data=frame())
    before, risks = files_in(tmp_path), clinfw.predict(tmp_path, frame()).table
    rerun = clinfw.run(table_spec(models=models, **QUICK), tmp_path, data=frame(), plugins=[Failing])
    assert rerun.earlier_run == tmp_path / "earlier/1"
    assert files_in(rerun.earlier_run) == before
    assert clinfw.predict(rerun.earlier_run, frame()).table.equals(risks)


def test_earlier_runs_pile_up_only_when_a_model_would_be_lost(tmp_path):
    def run(*models):
        return clinfw.run(table_spec(models=list(models), **QUICK), tmp_path, data=frame()).earlier_run

    assert [run(RIDGE), run(RIDGE), run(RIDGE, "lda")] == [None] * 3
    (tmp_path / "earlier/1").mkdir(parents=True)
    (tmp_path / "earlier/1/notes.txt").write_text("mine")
    assert [run("lda"), run(RIDGE), run("lda")] == [tmp_path / f"earlier/{number}" for number in (2, 3, 4)]
    assert clinfw.load_model(tmp_path / "earlier/2", "mine").name == "mine"
    assert (tmp_path / "earlier/1/notes.txt").read_text() == "mine"


def test_a_run_that_cannot_keep_the_earlier_one_leaves_it_in_place(tmp_path, monkeypatch):
    def full_disk(*paths):
        raise OSError(28, "No space left on device")

    clinfw.run(table_spec(models=[RIDGE], **QUICK), tmp_path, data=frame())
    before = files_in(tmp_path)
    monkeypatch.setattr("shutil.copy2", full_disk)
    with pytest.raises(clinfw.InputError, match="No space left"):
        clinfw.run(table_spec(models=["lda"], **QUICK), tmp_path, data=frame())
    assert files_in(tmp_path) == before


def test_a_rerun_does_not_write_through_a_link(tmp_path):
    clinfw.run(table_spec(models=[RIDGE], **QUICK), tmp_path / "run", data=frame())
    (tmp_path / "run/models").symlink_to((tmp_path / "run/models").rename(tmp_path / "store"))
    with pytest.raises(clinfw.InputError, match='"models" is a link'):
        clinfw.run(table_spec(models=[RIDGE | {"penalty": 2}], **QUICK), tmp_path / "run", data=frame())


@pytest.mark.slow
def test_catboost_saves_equal_models_as_equal_files():
    pytest.importorskip("catboost", reason="needs the extra `catboost`")
    spec = table_spec(models=[{"use": "catboost", "rounds": 5, "max_depth": 1}], **QUICK)
    assert len({clinfw.run(spec, data=frame()).files()["models/catboost.zip"] for _ in range(3)}) == 1


def test_the_command_says_where_the_earlier_run_is(tmp_path):
    spec = 'baseline = false\nmodels = ["{}"]\n[dataset]\nuse = "synthetic"\npatients = 80\ncolumns = 4'
    (tmp_path / "s.toml").write_text(spec.format("lda"))
    clinfw.run(tmp_path / "s.toml", tmp_path / "out", quick=True)
    (tmp_path / "s.toml").write_text(spec.format("logistic"))
    assert (
        str(tmp_path / "out/earlier/1")
        in command("run", tmp_path / "s.toml", "--quick", "--out", tmp_path / "out").stdout
    )


def test_another_study_is_never_overwritten(tmp_path):
    clinfw.run(table_spec(), tmp_path, data=frame())
    before = (tmp_path / "metrics.csv").read_bytes()
    for spec, data, quick in [
        (table_spec(), frame(seed=1), False),
        (table_spec(outcome={"event": "alive"}), frame(), False),
        (table_spec(), frame(), True),
        (table_spec({"include": [{"column": "a", "min": -1}]}), frame(), False),
        (table_spec(title="Another question"), frame(), False),
    ]:
        with pytest.raises(clinfw.InputError, match="Choose another folder"):
            clinfw.run(spec, tmp_path, data=data, quick=quick)
    assert (tmp_path / "metrics.csv").read_bytes() == before

    (tmp_path / "texts/methods.txt").write_text("An afternoon's rewriting")
    with pytest.raises(clinfw.InputError, match=r'"texts/methods\.txt", changed since'):
        clinfw.run(table_spec(skip=["methods"]), tmp_path, data=frame())
    assert (tmp_path / "texts/methods.txt").read_text() == "An afternoon's rewriting"


@pytest.mark.parametrize("name", ["report.html", "run.json", "tables", "figures/roc.svg"])
def test_a_strangers_file_is_never_overwritten(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(clinfw.InputError, match="did not write"):
        clinfw.run(table_spec(), tmp_path, data=frame())
    assert (tmp_path / name).read_text() == "mine"


def test_another_spec_on_the_same_data_is_another_study(tmp_path):
    project = tmp_path / "project"
    (project / "other").mkdir(parents=True)
    for name in ("one.toml", "two.toml", "other/one.toml"):
        (project / name).write_text('models = ["logistic"]\n[dataset]\nuse = "synthetic"\npatients = 80')
    clinfw.run(project / "one.toml", project / "out", quick=True)
    for name in ("two.toml", "other/one.toml"):
        with pytest.raises(clinfw.InputError, match="another study"):
            clinfw.run(project / name, project / "out", quick=True)
    moved = project.rename(tmp_path / "moved")
    assert clinfw.run(moved / "one.toml", moved / "out", quick=True).reused_fits
