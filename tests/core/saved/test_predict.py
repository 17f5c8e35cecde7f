import json
import shutil
import zipfile

import attrs
import numpy as np
import polars as pl
import pytest
from helpers import command, edit_index, frame, synthetic_spec, table_spec

import clinfw
from clinfw.core.storing.packing import pack, sealed, unpack

SMALL = {"folds": 2, "inner_folds": 2, "repeats": 1}


def cohort(rows=150, seed=0):
    """Glucose is in mmol/L, and -99 where it is missing."""
    data, rng = frame(rows, seed), np.random.default_rng(seed)
    glucose = np.where(rng.random(rows) < 0.1, -99, rng.uniform(4, 12, rows))
    return data.with_columns(glucose=glucose, grade=rng.integers(1, 4, rows), id="P" + str(seed) + pl.col("id"))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    cohort(seed=1).write_csv(folder / "new.csv")
    spec = table_spec(
        {"categorical": ["grade"], "missing": {"glucose": [-99]}},
        models=[{"use": "logistic", "penalty": 0.01}, {"use": "knn", "neighbours": 1}],
        calibrators=["platt", "conformal"],
        thresholds=[0.3],
        external=[{"label": "new", "path": folder / "new.csv"}],
        validation=SMALL,
    )
    clinfw.run(spec, folder / "out", data=cohort())
    return folder / "out"


def validated(run, **keys):
    return pl.read_parquet(run / "predictions.parquet").filter(set="new", **keys)


def test_the_command_gives_the_risks_that_were_validated(run, tmp_path):
    new = cohort(seed=1).drop("status").reverse()
    new.select(reversed(new.columns)).write_csv(tmp_path / "new.csv", separator=";", decimal_comma=True)
    done = command("predict", run, tmp_path / "new.csv", "--out", tmp_path / "risks.csv")
    assert (done.returncode, done.stderr) == (0, "")
    assert "Model       logistic" in done.stdout
    risks = pl.read_csv(tmp_path / "risks.csv").reverse()
    assert risks.columns == ["id", "risk", "at_least_0.3", "risk_platt", "set_has_non_event", "set_has_event"]
    raw, platt, sets = (validated(run, model="selected", calibrator=name) for name in ("none", "platt", "conformal"))
    assert risks["id"].equals(raw["id"])
    assert np.c_[risks["risk"], risks["risk_platt"]] == pytest.approx(np.c_[raw["risk"], platt["risk"]], abs=1e-12)
    assert risks["set_has_event"].equals(sets["set_has_event"])
    assert risks["at_least_0.3"].to_list() == (raw["risk"] >= 0.3).to_list()


def test_a_model_and_its_calibrator_are_named_as_in_the_report(run):
    expected = validated(run, model="knn", calibrator="platt")["risk"]
    for model in (clinfw.load_model(run, "knn + platt"), clinfw.load_model(run / "models/knn.zip", calibrator="platt")):
        assert model.apply(cohort(seed=1)).table["risk"].to_list() == pytest.approx(expected.to_list())
    with pytest.raises(clinfw.InputError, match='Did you mean "logistic"'):
        clinfw.load_model(run, "logistc")


def test_a_patient_alone_gets_the_same_risk(run):
    model, new = clinfw.load_model(run), cohort(seed=1).with_columns(pl.col("grade").cast(pl.Float64))
    alone = [model.apply(new[i]).table["risk"].item() for i in range(20)]
    assert alone == pytest.approx(validated(run, model="logistic", calibrator="none")["risk"][:20].to_list())
    many = model.apply(pl.concat([new] * 400)).table["risk"]  # in several blocks
    assert many[-150:-130].to_list() == pytest.approx(alone)


def test_strange_values_are_counted_and_marked(run):
    new = cohort(seed=1).head(4).with_columns(glucose=pl.Series([90.0, 180, -99, 7]), sex=pl.Series(list("fMFX")))
    table, cautions, _ = clinfw.predict(run, new)
    assert [(one.column, one.what, one.rows.sum()) for one in cautions] == [
        ("sex", "unseen level", 1),
        ("glucose", "missing", 1),
        ("glucose", "far outside the training range", 2),
    ]
    assert "another unit" in str(cautions[2])
    assert table["caution"].to_list() == [*["glucose: far outside the training range"] * 2, None, "sex: unseen level"]
    # A smaller unit leaves values that are near the range by its width, but far by their ratio.
    assert clinfw.predict(run, new.with_columns(glucose=0.4)).cautions[-1].rows.all()


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda new: new.rename({"glucose": "Glucose "}), 'lacks 1 column.*"glucose". Did you mean "Glucose"'),
        (lambda new: new.with_columns(glucose=pl.lit("high")), "held numbers in development"),
        (lambda new: new.with_columns(pl.col("sex").replace({"F": "0", "M": "1"})), "Code both alike"),
        (lambda new: new.head(0), "no rows"),
    ],
    ids=["absent", "words", "coding", "empty"],
)
def test_a_table_that_cannot_be_scored_is_refused(run, edit, message):
    with pytest.raises(clinfw.InputError, match=message):
        clinfw.predict(run, edit(cohort()))


def test_predictions_replace_only_predictions(run, tmp_path):
    cohort().write_csv(tmp_path / "new.csv")
    for _ in range(2):
        clinfw.predict(run, tmp_path / "new.csv", out=tmp_path / "risks.csv")
    with pytest.raises(clinfw.InputError, match="other than predictions"):
        clinfw.predict(run, tmp_path / "new.csv", out=tmp_path / "new.csv")
    assert pl.read_csv(tmp_path / "new.csv").columns == cohort().columns
    for mine in ("id,risk,risk_group\n1,0.2,low\n", "\nid,age\n1,60\n"):
        (tmp_path / "risks.csv").write_text(mine)
        with pytest.raises(clinfw.InputError, match="other than predictions"):
            clinfw.predict(run, tmp_path / "new.csv", out=tmp_path / "risks.csv")


def test_it_is_a_scikit_learn_classifier(run):
    import pandas as pd
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.inspection import permutation_importance
    from sklearn.metrics import get_scorer

    model, new = clinfw.load_model(run), cohort(seed=1)
    x, y = pd.DataFrame(new[list(model.feature_names_in_)].to_dict(as_series=False)), new["status"].to_numpy() == "dead"
    auc = pl.read_csv(run / "metrics.csv").filter(model="logistic", calibrator="none", set="new", metric="auc")
    for table in (x, x.to_numpy()):
        assert get_scorer("roc_auc")(model, table, y) == pytest.approx(auc["estimate"].item())
    assert (model.predict(x) == (model.predict_proba(x)[:, 1] >= 0.3)).all()
    assert permutation_importance(model, x, y, scoring="roc_auc", n_repeats=1).importances_mean.argmax() == 0
    assert CalibratedClassifierCV(model, cv=2).fit(x, y.astype(int)).predict_proba(x).shape == (150, 2)
    with pytest.warns(UserWarning, match="another unit"):
        model.predict_proba(x.assign(glucose=120))


def test_models_are_plain_data_and_say_when_they_hold_patients(run):
    record = json.loads((run / "run.json").read_text())["models"]
    assert {one["name"]: one["holds_patient_data"] for one in record} == {"logistic": False, "knn": True}
    for one in record:
        assert {name.rpartition(".")[2] for name in zipfile.ZipFile(run / one["file"]).namelist()} == {
            "json",
            "npy",
            "sha256",
        }
    assert b"P0P00" not in (run / "models/logistic.zip").read_bytes()


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda c: c["pipeline"]["model"]["state"]["coef"].__setitem__(1, 9), "no longer gives the risks"),
        (lambda c: c["pipeline"]["model"]["state"].update(coef=np.ones(2)), "damaged"),
        (lambda c: c["pipeline"]["model"]["settings"].update(use="os.system"), 'no model is called "os.system"'),
        (lambda c: c.update(format_version=99), "Upgrade clinfw"),
        (lambda c: c.clear(), "not a clinfw model"),
    ],
    ids=["altered", "shape", "plugin", "newer", "empty"],
)
def test_a_file_that_is_not_as_saved_is_refused(run, tmp_path, edit, message):
    content = unpack(run / "models/logistic.zip")
    edit(content)
    (tmp_path / "model.zip").write_bytes(sealed(pack(content)))
    with pytest.raises(clinfw.InputError, match=message):
        clinfw.load_model(tmp_path / "model.zip")


@pytest.mark.parametrize(
    ("old", "new"),
    [('["F", "M"]', '["M", "F"]'), ("[0.3]", "[0.8]"), ('"format_version": 2', '"format_version": 1'), ("-99", "-98")],
)
def test_a_model_whose_index_was_edited_does_not_load(run, tmp_path, old, new):
    edit_index(run / "models/logistic.zip", tmp_path / "model.zip", old, new)
    with pytest.raises(clinfw.InputError, match="altered or replaced since it was saved"):
        clinfw.load_model(tmp_path / "model.zip")


def test_one_model_cannot_stand_in_anothers_file(run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    shutil.copy(copy / "models/knn.zip", copy / "models/logistic.zip")
    with pytest.raises(clinfw.InputError, match="altered or replaced"):
        clinfw.load_model(copy, "logistic")


def test_a_model_needs_its_seal_but_not_its_entries_order(run, tmp_path):
    (tmp_path / "bare.zip").write_bytes(pack(unpack(run / "models/logistic.zip")))
    with pytest.raises(clinfw.InputError, match="altered or replaced since it was saved"):
        clinfw.load_model(tmp_path / "bare.zip")
    edit_index(run / "models/logistic.zip", tmp_path / "repacked.zip", "glucose", "glucose")
    assert clinfw.load_model(tmp_path / "repacked.zip").name == "logistic"


@attrs.frozen(kw_only=True)
class Forgetful(clinfw.Model):
    """It gives everyone the rate of events, and saves that badly."""

    name = "forgetful"
    simple = True
    plain: bool = True

    def fit(self, problem):
        return {"rate": problem.y.mean()}

    def predict(self, fitted, features):
        return np.full(len(features), fitted["rate"])

    def save(self, fitted):
        return {"rate": fitted["rate"] + 1e-6 if self.plain else object()}


def test_a_model_that_changes_in_saving_is_a_failure_and_one_that_cannot_be_saved_is_not(tmp_path):
    models = ["forgetful", {"use": "forgetful", "label": "opaque", "plain": False}]
    result = clinfw.run(synthetic_spec(models=models, validation=SMALL), tmp_path, plugins=[Forgetful])
    assert len(result.failures) == 1
    assert 'Saving "forgetful" failed: once loaded, it gave other risks' in result.failures[0]
    assert not (tmp_path / "models").exists()
    with pytest.raises(clinfw.InputError, match=r"was not saved: .* not plain data"):
        clinfw.load_model(tmp_path, "opaque")


@attrs.frozen(kw_only=True)
class Broken(Forgetful):
    """Its risks are NaN."""

    name = "broken"

    def fit(self, problem):
        return {"rate": np.nan}


def test_another_model_never_stands_in_for_one_that_failed(tmp_path):
    spec = synthetic_spec(models=["broken", "logistic"], validation=SMALL)
    (failure,) = clinfw.run(spec, tmp_path, plugins=[Broken]).failures
    assert "NaN" in failure
    assert "gave risks that are NaN" in (tmp_path / "report.html").read_text()
    with pytest.raises(clinfw.InputError, match='Name one of "logistic"'):
        clinfw.load_model(tmp_path)
    assert clinfw.load_model(tmp_path, "logistic").name == "logistic"


def test_checking_says_beforehand_what_cannot_be_saved():
    unsavable = attrs.frozen(type("Unsavable", (Forgetful,), {"savable": False}))
    notes = clinfw.check(synthetic_spec(models=["forgetful", "knn"]), plugins=[unsavable]).saving_notes
    assert [note.split(" will ")[1][:27] for note in notes] == [
        "be validated but not saved,",
        'hold patient data, as "knn"',
    ]


def test_labels_stay_inside_the_folder_and_apart(tmp_path):
    labels = ["../a", "A", "a", "..", "1"]
    models = [{"use": "logistic", "penalty": i + 1, "label": label} for i, label in enumerate(labels)]
    clinfw.run(synthetic_spec(models=models, validation=SMALL), tmp_path / "out")
    shutil.move(tmp_path / "out", tmp_path / "moved")
    assert [clinfw.load_model(tmp_path / "moved", label).pipeline.model[0].penalty for label in labels] == [
        1,
        2,
        3,
        4,
        5,
    ]
    assert [path.name for path in tmp_path.iterdir()] == ["moved"]


def test_a_harmonised_model_needs_the_site():
    data = cohort().with_columns(centre=pl.Series(["north", "south"] * 75)).drop("glucose")
    data = data.with_columns(pl.col("a") + 3 * (pl.col("centre") == "south"))
    models = [{"use": "logistic", "penalty": 0.1, "label": "plain"}]
    models.append(models[0] | {"label": "combat", "transforms": ["combat"]})
    made = clinfw.run(table_spec({"site": "centre"}, models=models, validation=SMALL), data=data).models
    assert len(made["plain"].apply(data.drop("centre")).table) == 150
    with pytest.raises(clinfw.InputError, match='needs: "centre"'):
        made["combat"].apply(data.drop("centre"))
    one = pl.concat([data[0].with_columns(a=1.0, centre=pl.lit(name)) for name in ("north", "NORTH", "south", "east")])
    table = made["combat"].apply(one).table
    assert table["risk"][0] == table["risk"][1] > table["risk"][2]
    assert table["caution"].to_list() == [None, None, None, "centre: unseen level"]


def test_a_model_carries_the_threshold_that_screening_chose():
    screening = {"use": "screening", "rule": {"a": {"at_least": 0.5}}, "capacity": 0.2}
    result = clinfw.run(table_spec(analyses=[screening], validation=SMALL), data=frame(600))
    threshold = result.tables["screening_points"].filter(match="capacity")["threshold"].item()
    assert result.models["logistic"].about.thresholds == {"none": (threshold,)}
    assert result.models["logistic"].predict(frame(2000, seed=1)).mean() == pytest.approx(0.2, abs=0.06)


def test_a_later_spec_validates_it_on_a_new_cohort(run, tmp_path):
    # This spec knows neither the code for a missing glucose, nor that the grade is a category.
    spec = table_spec(models=[{"use": "saved", "path": run, "model": "logistic + platt"}], validation=SMALL)
    later = clinfw.run(spec, tmp_path, data=cohort(seed=1))
    expected = validated(run, model="logistic", calibrator="platt")["risk"].to_list()
    assert (later.failures, later.predictions["risk"].to_list()) == ([], pytest.approx(expected))
    assert clinfw.predict(tmp_path, cohort(seed=1)).table["risk"].to_list() == pytest.approx(expected)
    with pytest.raises(clinfw.InputError, match="the patients that it was developed on"):
        clinfw.check(spec, data=cohort().reverse())


def test_a_workbook_is_recoded_as_the_development_table_was_and_no_row_is_left_out(tmp_path):
    coded = cohort().with_columns(pl.col("sex").replace({"F": "1", "M": "2"}))
    dataset = {"recode": {"sex": {"1": "female", "2": "male"}}, "include": [{"column": "a", "min": -1}]}
    result = clinfw.run(table_spec(dataset, validation={"use": "holdout"}), data=coded)
    coded.write_excel(tmp_path / "new.xlsx")
    table = result.models["logistic"].apply(tmp_path / "new.xlsx").table
    assert len(table) == 150 > len(result.study.cohort)
    assert table["risk"].gather(result.predictions["row"]).to_list() == pytest.approx(
        result.predictions["risk"].to_list()
    )


@pytest.mark.parametrize("cell", ["7.5", " 7.5 ", '"7.5"', '"7,5"', "75e-1", "+7.5", "", "NA", "nan", "inf", "-99.0"])
def test_a_number_is_read_as_in_development_however_it_is_written(run, tmp_path, cell):
    (tmp_path / "new.csv").write_text(
        f'Title\n\n"id",a,b,c,sex,glucose,grade\n007,1,2,3,F,{cell},1\n,,,,,,\n8,1,2,3,F,6,1\n'
    )
    glucose = pl.Series([7.5 if "7" in cell else None, 6.0])
    expected = clinfw.predict(
        run, pl.DataFrame({"glucose": glucose}).with_columns(a=1, b=2, c=3, sex=pl.lit("F"), grade=1)
    )
    table = clinfw.predict(run, tmp_path / "new.csv").table
    assert (table["id"].to_list(), table["risk"].to_list()) == (["007", "8"], expected.table["risk"].to_list())
