import pytest

import clinfw


@pytest.mark.parametrize("row", range(6))
def test_binary_sizes_match_pmsampsize(reference, row):
    table, expected = reference("sample_size", "binary.csv")
    settings = table.row(row, named=True)
    size, tolerance = clinfw.sample_size(**settings), 0.01 if settings["c_statistic"] else 1e-12
    keys = "n", "events", "n_criterion_1", "n_criterion_2", "n_criterion_3"
    wanted = [expected[f"binary_{key}"][row] for key in keys]
    assert [size.n, size.events, *size.criteria.values()] == pytest.approx(wanted, rel=tolerance)
    assert size.n == expected["binary_exact_n"][row]
    assert size.r2_cox_snell == pytest.approx(expected["binary_exact_r2_cox_snell"][row], abs=1e-9)


@pytest.mark.parametrize("row", range(3))
def test_survival_sizes_match_pmsampsize(reference, row):
    table, expected = reference("sample_size", "survival.csv")
    settings = table.rename({"timepoint": "horizon", "mean_followup": "mean_follow_up"}).row(row, named=True)
    size = clinfw.sample_size(**settings)
    keys = "n", "events", "max_r2_cox_snell", "n_criterion_1", "n_criterion_2"
    wanted = [expected[f"survival_{key}"][row] for key in keys]
    assert [size.n, size.events, size.max_r2_cox_snell, *size.criteria.values()] == pytest.approx(wanted, rel=1e-12)


@pytest.mark.parametrize(("r2", "noted"), [(0.45, True), (0.1, False)])
def test_a_note_says_when_the_size_leaves_the_overall_risk_imprecise(r2, noted):
    # The risk by the horizon is uncertain by 0.08 with the first R2's 183 patients, and by 0.04 with the second's 850.
    size = clinfw.sample_size(parameters=10, rate=0.14, horizon=5, mean_follow_up=3.08, r2_cox_snell=r2)
    assert bool(size.notes) == noted


def test_a_size_by_hand():
    # 10 / (-0.1 ln(1 - 0.1 / 0.9)) = 849.02, and 1.96^2 x 0.2 x 0.8 / 0.05^2 = 245.9.
    size = clinfw.sample_size(parameters=10, prevalence=0.2, r2_cox_snell=0.1)
    assert (size.n, size.events, list(size.criteria.values())[2]) == (850, 170, 246)


def test_a_rare_outcomes_r2_is_not_rounded_away():
    size = clinfw.sample_size(parameters=5, prevalence=1e-4, r2_nagelkerke=0.15)
    assert size.r2_cox_snell == pytest.approx(0.15 * size.max_r2_cox_snell)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"prevalence": 35}, "write 0.35"),
        ({"prevalence": float("nan")}, "prevalence"),
        ({"c_statistic": 0.5}, "c_statistic"),
        ({"parameters": 2.5}, "whole number"),
        ({"parameters": None}, "parameters: missing"),
        ({"r2_nagelkerke": 0.15}, "exactly one"),
        ({"c_statistic": None, "r2_cox_snell": 0.8}, "that this outcome allows"),
        ({"shrinkage": 0.1}, "above the Cox-Snell"),
        ({"rate": 0.1}, "either prevalence"),
        ({"prevalence": None, "rate": 0.1, "horizon": 5, "mean_follow_up": 60}, "one unit"),
        ({"purpose": "validation"}, "plays no part"),
        ({"c_width": 0.05}, "only where"),
    ],
)
def test_refusals(changes, message):
    with pytest.raises(clinfw.InputError, match=message):
        clinfw.sample_size(**{"parameters": 10, "prevalence": 0.3, "c_statistic": 0.75} | changes)
