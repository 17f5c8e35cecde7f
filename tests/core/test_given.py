"""`evaluate`, against R and by hand."""

import numpy as np
import polars as pl
import pytest
from helpers import command, value

import clinfw

THRESHOLDS = (0.05, 0.1, 0.2, 0.3)
MODELS = pytest.mark.parametrize(("model", "prefix"), [("p", ""), ("p_other", "other_")])


@pytest.fixture(scope="module")
def evaluated(reference):
    data, expected = reference("binary", "predictions.csv")
    options = {"subgroup": "subgroup", "thresholds": THRESHOLDS, "metrics": ["average_precision", "e50", "e90", "emax"]}
    return clinfw.evaluate(data, outcome="y", event=1, risk=["p", "p_other"], **options), expected


def limits(result, metric, **keys):
    return [value(result, metric, column, **keys) for column in ("estimate", "low", "high")]


@MODELS
def test_estimates_and_intervals_match_r(evaluated, model, prefix):
    result, expected = evaluated
    keys = {
        "auc": ("auc", "auc_delong"),
        **{name: (name, name) for name in ("calibration_intercept", "calibration_slope")},
    }
    keys |= {f"{name}_0.2": (name, name) for name in ("sensitivity", "specificity", "ppv", "npv")}
    for metric, (key, interval) in keys.items():
        wanted = [expected[prefix + name] for name in (key, f"{interval}_low", f"{interval}_high")]
        assert limits(result, metric, model=model) == pytest.approx(wanted, abs=1e-5 if "calib" in key else 1e-8)
    points = {"average_precision": "average_precision", **{name: f"{name}_spline" for name in ("e50", "e90", "emax")}}
    points |= {f"net_benefit_{t}": f"net_benefit_{t:.2f}".replace(".", "_") for t in THRESHOLDS}
    for metric, key in points.items():
        assert value(result, metric, model=model) == pytest.approx(expected[prefix + key], abs=1e-7)
    for count in ("n", "events"):
        assert value(result, "auc", count, model=model) == expected[count]


@MODELS
def test_calibration_statistics_match_r(evaluated, model, prefix):
    result, expected = evaluated
    tests = result.tables["calibration_tests"].filter(model=model, subgroup="all").row(0, named=True)
    found = {
        "hosmer_lemeshow_statistic": tests["hosmer_lemeshow"],
        "hosmer_lemeshow_df": tests["bins"] - 2,
        "hosmer_lemeshow_p_value": tests["p_value_bins_less_2"],
        **{name: tests[name] for name in ("spiegelhalter_z", "spiegelhalter_p_value")},
    }
    for row in result.tables["calibration_error_by_smoother"].filter(model=model, subgroup="all").rows(named=True):
        found |= {f"{name}_{row['smoother']}": row[name] for name in ("ici", "e50", "e90", "emax")}
    assert found == pytest.approx({key: expected[prefix + key] for key in found}, abs=1e-6)


def test_the_paired_difference_matches_proc(evaluated):
    result, expected = evaluated
    row = result.tables["model_differences"].filter(metric="auc").row(0, named=True)
    assert (row["model"], row["minus"], row["method"]) == ("p", "p_other", "DeLong")
    wanted = [expected[f"delong_{key}"] for key in ("difference", "difference_low", "difference_high", "p_value")]
    assert [row[key] for key in ("difference", "low", "high", "p_value")] == pytest.approx(wanted, abs=1e-8)


def test_subgroups_and_their_gap_match_r(evaluated):
    result, expected = evaluated
    for i, level in enumerate(expected["subgroup_levels"]):
        keys = {"model": "p", "subgroup": f"subgroup={level}"}
        for metric, interval in (("auc", "auc_delong"), ("calibration_slope",) * 2, ("calibration_intercept",) * 2):
            wanted = [expected[f"subgroup_{key}"][i] for key in (metric, f"{interval}_low", f"{interval}_high")]
            assert limits(result, metric, **keys) == pytest.approx(wanted, abs=1e-5)
        for metric in ("brier", "oe_ratio"):
            assert value(result, metric, **keys) == pytest.approx(expected[f"subgroup_{metric}"][i], abs=1e-8)
    gap = result.tables["subgroup_gaps"].filter(model="p", metric="auc").row(0, named=True)
    assert gap["difference"] == pytest.approx(np.subtract(*expected["subgroup_auc"]), abs=1e-8)
    assert gap["high"] - gap["difference"] == pytest.approx(1.959964 * np.hypot(*expected["subgroup_auc_delong_se"]))


def risks(rows=200, seed=0):
    rng = np.random.default_rng(seed)
    risk = rng.beta(2, 4, rows)
    return pl.DataFrame({"y": (rng.random(rows) < risk).astype(int), "p": risk})


def evaluate(data, **options):
    return clinfw.evaluate(data, **{"outcome": "y", "event": 1, "risk": "p", **options})


def test_delong_by_hand():
    # Placements: events 1, 1, 2/3, 1/3 and 1, so variance 4/45; non-events 1, 4/5 and 3/5, so variance 1/25.
    data = pl.DataFrame({"y": [1, 1, 1, 1, 1, 0, 0, 0], "p": [0.9, 0.8, 0.5, 0.3, 0.7, 0.1, 0.4, 0.6]})
    study = evaluate(data).study
    measured = study.measure(study.scored[0], study.plan.spec.metrics)["auc"]
    assert (measured.value, measured.variance) == pytest.approx((0.8, 4 / 45 / 5 + 1 / 25 / 3))


def test_copies_of_a_patient_add_no_certainty():
    once = risks().with_row_index("id")
    five, options = pl.concat([once] * 5), {"id": "id", "metrics": ["average_precision"]}
    alone, copied, naive = (
        evaluate(once, **options),
        evaluate(five, **options),
        evaluate(five, metrics=options["metrics"]),
    )
    for metric in ("auc", "brier", "calibration_slope", "average_precision"):
        widths = [np.ptp(limits(result, metric)) for result in (alone, copied, naive)]
        assert widths[1] == pytest.approx(widths[0], rel=0.15)
        assert widths[2] < 0.6 * widths[0]


def test_the_bootstrap_agrees_with_the_influence_functions():
    analytic, drawn = (evaluate(risks(1000), spec={"intervals": {"method": m}}) for m in ("auto", "bootstrap"))
    assert set(drawn.metrics["method"]) == {"patient bootstrap"}
    for metric in (
        "auc",
        "brier",
        "scaled_brier",
        "log_loss",
        "oe_ratio",
        "calibration_intercept",
        "calibration_slope",
    ):
        assert np.ptp(limits(drawn, metric)) == pytest.approx(np.ptp(limits(analytic, metric)), rel=0.12)


def test_risks_of_0_and_1_are_kept_and_counted():
    data = pl.DataFrame({"y": [0, 1, 0, 1, 1, 0], "p": [0.0, 1, 0.6, 0.4, 0, 0.2]})
    result = evaluate(data)
    assert value(result, "brier") == pytest.approx((0.36 + 0.36 + 1 + 0.04) / 6)
    assert result.predictions["risk"].to_list() == data["p"].to_list()
    assert "3 risks of 0 or 1" in value(result, "log_loss", "note")
    assert not result.failures


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (pl.col("p") * 100, "percent"),
        ((pl.col("p") / (1 - pl.col("p"))).log(), "logits"),
        (pl.format("{}%", (pl.col("p") * 100).round()), "percent"),
        (pl.lit("high"), "not numbers"),
        (pl.lit(None), "risk is missing"),
    ],
)
def test_what_is_not_a_risk_is_refused(change, message):
    with pytest.raises(clinfw.InputError, match=message):
        evaluate(risks().with_columns(p=change))


@pytest.mark.parametrize(
    ("data", "metric", "reason"),
    [
        (risks().with_columns(y=0), "auc", "no events"),
        (risks().with_columns(y=1), "calibration_intercept", "every row has the event"),
        (risks().with_columns(p=0.3), "calibration_slope", "constant"),
        (risks().with_columns(p=0.2 + 0.6 * pl.col("y")), "calibration_slope", "separate"),
    ],
)
def test_an_undefined_estimate_is_empty_with_its_reason(data, metric, reason):
    result = evaluate(data, thresholds=[0.5], metrics=["ece", "average_precision"])
    assert value(result, metric) is None
    assert reason in value(result, metric, "note")
    assert value(result, "brier") is not None
    assert result.files()["report.html"]
    assert not result.failures


def test_a_perfect_auc_still_has_an_interval():
    estimate, low, high = limits(evaluate(risks(40).with_columns(p=0.2 + 0.6 * pl.col("y"))), "auc")
    assert 0.5 < low < 0.9 < estimate == high == 1


def test_a_subgroup_without_events_stops_nothing():
    data = risks().with_columns(group=pl.when((pl.col("y") == 0) & (pl.col("p") < 0.2)).then(pl.lit("low")))
    result = evaluate(data, subgroup="group")
    assert value(result, "auc", "note", subgroup="group=low") == "undefined: no events"
    assert value(result, "auc", subgroup="group=(missing)") is not None
    assert not result.failures


def test_a_flat_predictor_is_shown_for_what_it_is():
    result = evaluate(risks(), metrics=["ece"])
    flat = dict(result.tables["prevalence_baseline"]["metric", "estimate"].rows())
    assert [flat["ece"], flat["auc"], flat["scaled_brier"]] == pytest.approx([0, 0.5, 0], abs=1e-12)


def test_the_brier_decomposition_is_exact_when_each_bin_has_one_risk():
    data = pl.DataFrame({"y": [1, 0, 0, 0, 1, 1, 1, 0], "p": [0.1] * 4 + [0.9] * 4})
    row = evaluate(data).tables["brier_decomposition"].row(0, named=True)
    parts = [row[name] for name in ("uncertainty", "reliability", "resolution", "within_bins")]
    assert parts == pytest.approx([0.25, 0.15**2, 0.25**2, 0], abs=1e-12)


def test_with_sites_the_within_site_auc_leads():
    # The risk knows the site and nothing else.
    rng = np.random.default_rng(0)
    site = np.arange(4000) % 2
    rate = np.where(site, 0.6, 0.1)
    result = evaluate(pl.DataFrame({"y": rng.random(4000) < rate, "p": rate, "site": site}), event=True, site="site")
    assert result.metrics["metric"][0] == "auc_within_site"
    assert value(result, "auc_within_site") == 0.5
    assert value(result, "auc") > 0.72
    assert value(result, "auc", "note") == "pooled over sites"


def test_the_command_drops_and_counts_rows_without_a_risk(tmp_path):
    data = risks().with_columns(q=pl.when(pl.int_range(200) >= 3).then(pl.col("p") ** 2))
    data.write_csv(tmp_path / "r.csv")
    arguments = ["evaluate", "r.csv", "--outcome", "y", "--event", "1", "--risk", "p", "--out", "out"]
    done = command(*arguments, "--risk", "q", "--threshold", "0.2", cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    assert "3 rows left out" in done.stdout
    metrics = pl.read_csv(tmp_path / "out/metrics.csv").filter(metric="sensitivity_0.2")
    assert metrics["model", "set", "n"].rows() == [("p", "test", 197), ("q", "test", 197)]
    assert pl.read_parquet(tmp_path / "out/predictions.parquet")["row"].min() == 3
    refused = command(*arguments, "--risk", "qq", cwd=tmp_path)
    assert (refused.returncode, refused.stderr) == (2, 'risk: no column matches "qq". Did you mean "q"?\n')


def test_the_within_site_auc_has_its_own_interval_and_leads_comparisons():
    rng, site = np.random.default_rng(0), np.arange(2000) % 2
    rate, noise = np.where(site, 0.6, 0.1), rng.random((2, 2000)) / 10
    data = pl.DataFrame({"y": (rng.random(2000) < rate) * 1, "p": rate + noise[0], "q": noise[1], "site": site})
    result = evaluate(data, risk=["p", "q"], site="site")
    assert limits(result, "auc_within_site", model="p") == pytest.approx([0.5, 0.465, 0.535], abs=0.04)
    within, pooled = result.tables["model_differences"].rows(named=True)[:2]
    assert within["low"] < 0 < within["high"] < pooled["low"]


def test_a_gap_between_proportions_matches_newcombe():
    # Newcombe (1998), Statistics in Medicine 17:873, method 10: 56/70 - 48/80 gives 0.0524 to 0.3339.
    data = pl.DataFrame({"y": 1, "p": [0.9] * 56 + [0.1] * 14 + [0.9] * 48 + [0.1] * 32, "g": ["a"] * 70 + ["b"] * 80})
    gap = evaluate(data, subgroup="g", thresholds=[0.5]).tables["subgroup_gaps"].filter(metric="sensitivity_0.5")
    assert gap["difference", "low", "high"].row(0) == pytest.approx((0.2, 0.0524, 0.3339), abs=5e-5)


def test_a_site_column_that_is_an_id_is_refused():
    with pytest.raises(clinfw.InputError, match="200 different values"):
        evaluate(risks().with_row_index("mrn"), site="mrn")
