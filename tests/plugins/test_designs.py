"""The designs beyond nested cross-validation and holdout, and the analyses that refit."""

import datetime

import numpy as np
import polars as pl
import pytest
from helpers import frame, refusal, shared, synthetic_spec, table_spec, value

import clinfw

PLAIN = [{"use": "logistic", "penalty": 0}]


def test_optimism_correction_matches_rms(reference):
    data, expected = reference("logistic", "data.csv")
    spec = {"dataset": {"features": ["*"]}, "outcome": {"column": "y", "event": 1}, "models": PLAIN}
    # rms does not hold features to their training range.
    result = clinfw.run(spec | {"preprocess": [], "validation": {"use": "bootstrap", "resamples": 1000}}, data=data)
    for metric, key in (("auc", "auc"), ("brier", "brier"), ("calibration_slope", "slope")):
        corrected = pytest.approx(expected[f"{key}_corrected"], abs=expected[f"{key}_corrected_tolerance"])
        assert value(result, metric, set="optimism_corrected") == corrected
    for metric in ("auc", "brier"):
        assert value(result, metric, set="apparent") == pytest.approx(expected[f"{metric}_apparent"], abs=1e-8)


def test_the_corrected_slope_is_near_van_houwelingens_shrinkage():
    dataset = {"patients": 400, "columns": 15, "signal": 1}
    result = clinfw.run(synthetic_spec(dataset, models=PLAIN, validation={"use": "bootstrap"}))
    prevalence = result.study.cohort.outcome.event.mean()
    null = -prevalence * np.log(prevalence) - (1 - prevalence) * np.log(1 - prevalence)
    chi_square = 2 * 400 * (null - value(result, "log_loss", set="apparent"))
    assert value(result, "calibration_slope", set="optimism_corrected") == pytest.approx(1 - 15 / chi_square, abs=0.05)
    assert set(result.predictions["set"]) == {"apparent"}


def test_a_model_that_memorises_is_flagged_and_its_interval_reaches_the_truth():
    dataset = {"patients": 100, "columns": 300, "signal": 0, "prevalence": 0.5}
    spec = synthetic_spec(dataset, models=[{"use": "logistic", "penalty": 0.1}], validation={"use": "bootstrap"})
    result = clinfw.run(spec, quick=True)
    assert "too optimistic" in value(result, "auc", "note", set="optimism_corrected")
    assert value(result, "auc", "low", set="optimism_corrected") < 0.6


def test_resamples_are_tuned_anew_with_a_patients_copies_in_one_inner_fold():
    spec = synthetic_spec({"rows_per_patient": 2}, validation={"use": "bootstrap", "resamples": 20})
    result = clinfw.run(spec | {"calibrators": ["platt"]})
    assert result.tables["trials"].filter("chosen", set="optimism_corrected")["settings"].n_unique() > 1
    for split in result.study.plan.splits[:-1]:
        patients = result.study.cohort.patients[split.train]
        assert split.weights.sum() == 300
        assert len(set(zip(patients, split.inner, split.weights, strict=True))) == len(set(patients)) < 150


def test_each_site_is_tested_by_a_model_that_saw_none_of_its_patients():
    data = frame(300).with_columns(centre=pl.int_range(300) % 3, id=(pl.int_range(300) % 280).cast(pl.String))
    result = clinfw.run(table_spec({"site": "centre"}, validation={"use": "leave_one_site_out"}), data=data)
    for site, split in enumerate(result.study.plan.splits[:-1]):
        assert set(split.test % 3) == {site}
        assert not set(split.test % 280) & set(split.train % 280)
    assert result.tables["sites_pooled"]["sites"].to_list() == [3, 3, 3]
    assert "figures/forest.svg" in result.files()


def test_a_site_that_dwarfs_the_rest_is_refused():
    data = frame(200).with_columns(centre=pl.int_range(200) < 5)
    assert "195 of the 200" in refusal(table_spec({"site": "centre"}, validation={"use": "leave_one_site_out"}), data)


def test_gusto_by_region():
    dataset = {"path": shared("data/gusto/gusto.csv.gz"), "features": ["*"], "exclude": ["grp?", "tpa"], "site": "regl"}
    spec = {"dataset": dataset, "outcome": {"column": "day30", "event": 1}, "models": PLAIN}
    tables = clinfw.run(spec | {"validation": {"use": "leave_one_site_out"}}).tables
    ratios = tables["sites"].filter(metric="oe_ratio")["estimate"]
    assert (len(ratios), ratios.min(), ratios.max()) == pytest.approx((16, 0.85, 1.36), abs=0.02)
    assert 0.82 < tables["sites_pooled"].filter(metric="auc")["estimate"].item() < 0.83


def dated(form=None):
    dates = pl.Series([datetime.date(2015, 1, 1) + datetime.timedelta(days=10 * i) for i in range(300)])
    return frame(300).with_columns(seen=dates.dt.strftime(form) if form else dates)


@pytest.mark.parametrize(
    ("form", "keys"), [(None, {}), ("%Y-%m-%d", {}), ("%Y-%m-%d 08:30", {}), ("%d/%m/%Y", {"date_format": "%d/%m/%Y"})]
)
def test_a_temporal_split_falls_at_its_cutoff(form, keys):
    validation = {"use": "temporal", "column": "seen", "cutoff": datetime.date(2020, 6, 23), **keys}
    plan = clinfw.check(table_spec(validation=validation), data=dated(form))
    assert plan.splits[0].train.tolist() == list(range(200))
    assert plan.splits[0].test.tolist() == list(range(200, 300))
    assert "seen" not in plan.cohort.features.names


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%d%m%Y", "%m.%Y", "%d-%m-%y"])
def test_dates_that_fit_both_orders_need_their_format(form):
    assert "date_format" in refusal(table_spec(validation={"use": "temporal", "column": "seen"}), dated(form))


def test_a_training_patients_later_rows_are_used_for_nothing():
    data = dated().with_columns(id=(pl.int_range(300) % 290).cast(pl.String))
    plan = clinfw.check(table_spec(validation={"use": "temporal", "column": "seen"}), data=data)
    assert max(plan.splits[0].train) < min(plan.splits[0].test) <= max(plan.splits[0].test) == 289
    assert "10 later rows" in plan.design


def test_drift_shows_in_the_last_period():
    data = frame(3000).with_columns(year=2010 + pl.int_range(3000) // 500)
    data = data.with_columns(a=pl.col("a") + (pl.col("year") == 2015))
    result = clinfw.run(table_spec(validation={"use": "temporal", "column": "year", "cutoff": 2013}), data=data)
    ratios = result.tables["periods"].filter(metric="oe_ratio")
    assert ratios["period"].to_list() == ["2013", "2014", "2015"]
    assert (ratios["high"] < 0.9).to_list() == [False, False, True]


def test_a_runs_splits_can_be_given_to_another(tmp_path):
    first = clinfw.run(table_spec(models=PLAIN), tmp_path, data=frame())
    validation = {"use": "given_folds", "path": tmp_path / "splits.parquet"}
    again = clinfw.run(table_spec(models=PLAIN, validation=validation, seed=5), data=frame())
    assert again.predictions.drop("risk").equals(first.predictions.drop("risk"))
    np.testing.assert_allclose(again.predictions["risk"], first.predictions["risk"], atol=1e-6)


def test_folds_by_row_number_are_grouped_into_repeats(tmp_path):
    rows = np.arange(120)
    folds = [rows % 2 == 0, rows % 2 == 1, rows < 60, rows >= 60]
    parts = [{"set": np.where(t, "test", "train"), "iteration": i + 1, "row_id": rows + 1} for i, t in enumerate(folds)]
    pl.concat(map(pl.DataFrame, parts)).write_csv(tmp_path / "f.csv")
    splits = clinfw.check(
        table_spec(validation={"use": "given_folds", "path": tmp_path / "f.csv"}), data=frame()
    ).splits
    assert [(split.repeat, split.fold) for split in splits[:-1]] == [(0, 0), (0, 1), (1, 0), (1, 1)]
    assert splits[2].test.tolist() == list(range(60))


def test_given_folds_may_not_split_a_patient_or_miss_one(tmp_path):
    data = frame().with_columns(fold=pl.int_range(120) % 3)
    by_column = table_spec(
        {"id_pattern": "^.{4}"}, validation={"use": "given_folds", "column": "fold", "inner_folds": 2}
    )
    assert "both sides" in refusal(by_column, data)
    data["id", "fold"][1:].write_csv(tmp_path / "f.csv")
    assert 'lacks "P0000"' in refusal(table_spec(validation={"use": "given_folds", "path": tmp_path / "f.csv"}), data)


def test_selected_follows_the_inner_loss_and_not_the_test_results():
    models = [{"use": "logistic", "label": f"x{j}", "features": [f"x{j}"], "penalty": 0.01} for j in range(1, 13)]
    result = clinfw.run(synthetic_spec({"columns": 12, "signal": 0}, models=models))
    trials = result.tables["trials"].filter(set="cv")
    winners = trials.sort("score").unique(["repeat", "fold"], keep="first")["repeat", "fold", "model"]
    expected = result.predictions.join(winners, on=winners.columns).sort("repeat", "row")["risk"]
    assert result.predictions.filter(model="selected")["risk"].equals(expected)
    assert value(result, "auc", model="selected") < result.metrics.filter(metric="auc")["estimate"].max()


def test_the_report_says_when_calibrating_helped():
    models = [{"use": "logistic", "label": "shrunk", "penalty": 3}, {"use": "logistic", "label": "sound"}]
    result = clinfw.run(synthetic_spec({"patients": 600}, models=models, calibrators=["platt"]))
    verdicts = dict(result.tables["calibration_gain"]["model", "calibrating"].rows())
    assert (verdicts["shrunk"], verdicts["sound"]) == ("helped", "no clear change")


def test_instability_falls_with_the_root_of_the_sample_size():
    def index(patients):
        spec = synthetic_spec({"patients": patients}, models=PLAIN, analyses=[{"use": "instability", "resamples": 60}])
        result = clinfw.run(spec)
        assert result.study.plan.fits == 7 + 60
        return result.tables["instability"]["mean_index"].item()

    assert index(200) / index(3200) == pytest.approx(4, rel=0.25)


def test_shuffled_outcomes_score_a_half():
    analyses = [{"use": "permutation", "permutations": 19}]
    spec = synthetic_spec({"rows_per_patient": 3}, models=PLAIN, transforms=["pca"], analyses=analyses)
    row = clinfw.run(spec).tables["permutation"].row(0, named=True)
    assert row["shuffled_mean"] == pytest.approx(0.5, abs=0.04)
    assert row["p_value"] == 1 / 20


@pytest.mark.parametrize(
    ("extra", "dataset", "message"),
    [("P0000,1\n", {}, '"P0000" is in two folds'), ("", {"id": "", "features": ["a"]}, "set `dataset.id`")],
)
def test_a_file_of_folds_is_never_misread(tmp_path, extra, dataset, message):
    (tmp_path / "f.csv").write_text(frame().select("id", fold=pl.int_range(120) % 3).write_csv() + extra)
    assert message in refusal(
        table_spec(dataset, validation={"use": "given_folds", "path": tmp_path / "f.csv"}), frame()
    )
