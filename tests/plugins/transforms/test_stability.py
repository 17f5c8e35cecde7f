import attrs
import numpy as np
import polars as pl
import pytest
from helpers import fit_apply, frame, noise_auc, refusal, shared, table_spec, unlabelled

import clinfw
from clinfw.plugins.transforms import SelectStable
from clinfw.stats.icc import icc

FORMS = {1: "one_way", 2: "agreement", 3: "consistency"}
# By hand, for (1, 2), (3, 5), (5, 5): mean squares of 13/2 for subjects, 3/2 for raters and 1/2 for error, and so
# 5/6 within subjects.
WORKED = {"one_way": (17 / 3) / (22 / 3), "agreement": 6 / (7 + 2 / 3), "consistency": 6 / 7}


def write(folder, subjects="abc", **columns):
    """Two ratings of each subject."""
    table = pl.DataFrame({"case": np.repeat(list(subjects), 2), "reader": ["r1", "r2"] * len(subjects), **columns})
    table.write_csv(folder / "retest.csv")
    return {"path": folder / "retest.csv", "subject": "case", "rater": "reader"}


@pytest.mark.parametrize("number", FORMS)
@pytest.mark.parametrize("size", ["1", "k"])
def test_icc_matches_psych(reference, number, size):
    ratings, expected = reference("icc", "ratings.csv")
    found = icc(ratings.drop("subject").to_numpy()[..., None], FORMS[number], size == "k")
    wanted = [expected[f"icc_{number}_{size}{end}"] for end in ("", "_low", "_high")]
    np.testing.assert_allclose(np.ravel(found), wanted, rtol=0, atol=1e-8)


@pytest.mark.parametrize("form", WORKED)
def test_icc_by_hand_with_gaps_identical_ratings_and_a_constant(form):
    pairs = np.array([[1, 2], [3, 5], [5, 5], [90, np.nan]])
    ratings = np.stack([pairs, pairs * 1e-6 + 7, pairs[:, [0, 0]], np.tile([0.3, 0.1 + 0.2], (4, 1))], axis=2)
    found = icc(ratings, form)
    np.testing.assert_allclose(found.estimate, [WORKED[form], WORKED[form], 1, np.nan])
    assert found.low[2] == pytest.approx(1)


def test_opposite_ratings_are_never_stable_on_average():
    ratings = np.array([[1, 5], [3, 3.1], [5, 1]])[..., None]
    assert max(np.ravel(icc(ratings, "agreement", averaged=True)[:2])) < 0


def test_each_feature_is_kept_or_dropped_for_a_stated_reason(tmp_path):
    table = write(tmp_path, x0=[1, 2, 3, 5, 5, 5], x1=[1, 5, 3, 1, 5, 2], x2=[4] * 6, unused=["?"] * 6)
    problem = unlabelled(np.zeros((2, 5)), levels={"x4": ("F", "M")})
    result, changes, notes = fit_apply(SelectStable(**table), problem)
    assert list(result.names) == ["x0", "x3", "x4"]
    assert 'kept unassessed: "x3"' in notes
    result, changes, _ = fit_apply(SelectStable(**table, absent="drop"), problem)
    assert (list(result.names), result.levels) == (["x0", "x4"], {"x4": ("F", "M")})
    assert changes == {
        "dropped: ICC too low": [0, 2, 0, 0, 0],
        "dropped: ICC undefined": [0, 0, 2, 0, 0],
        "dropped: not in the stability table": [0, 0, 0, 2, 0],
    }
    for stricter in ({"threshold": 0.79}, {"judge": "lower_limit"}):
        assert "x0" not in fit_apply(SelectStable(**table, **stricter), problem)[0].names


def test_occasions_are_paired_by_order_and_unpaired_rows_counted(tmp_path):
    rows = ["b-10;t;5", "a-1;t;1,0", "a-7;t;2", "a-7;n;99", "b-9;t;3", "c-3;t;5", "c-4;T;5", "d-1;t;70"]
    (tmp_path / "scans.csv").write_text("\n".join(["scan;part;x0", *rows]))
    stable = SelectStable(
        path=tmp_path / "scans.csv", subject="scan", id_pattern="^(.)-", occasion="scan", where={"part": "t"}
    )
    fitted = stable.fit(unlabelled([[0]]))
    assert stable.tables(fitted)["feature_stability"]["icc"] == pytest.approx([WORKED["agreement"]])
    assert "1 row left out" in stable.notes(fitted)[0]


def test_with_shared_ids_only_training_patients_count(tmp_path):
    data = frame(30)
    # The first patient alone makes "a" look stable.
    a = np.r_[1000, 1000, np.tile([0, 1, 1, 0], 15)[:58]]
    table = write(tmp_path, data["id"], a=a, b=np.arange(60) // 2)
    for shared_ids in (True, False):
        steps = [{"use": "select_stable", **table, "shared_ids": shared_ids}]
        spec = table_spec(transforms=steps, models=[{"use": "logistic", "penalty": 1}])
        developments = clinfw.check(spec, data=data).fit()[0].developments
        expected = [0 in one.split.train or not shared_ids for one in developments]
        assert ["a" in one.tables["selected_features"]["feature"] for one in developments] == expected


def test_a_feature_set_that_is_all_clinical_passes_through(tmp_path):
    steps = [{"use": "select_stable", **write(tmp_path, a=[1, 1, 2, 2, 3, 3])}]
    sets, models = {"clinical": ["b", "sex"], "both": ["*"]}, [{"use": "logistic", "penalty": 1}]
    developed = clinfw.check(table_spec(transforms=steps, feature_sets=sets, models=models), data=frame()).fit()[0]
    assert developed.final.tables["selected_features"]["feature"] == ["b", "sex"]


@pytest.mark.parametrize(
    ("columns", "parameters", "message"),
    [
        ({}, {"path": "nowhere.csv"}, "does not exist"),
        ({}, {"rater": "readr"}, 'Did you mean "reader"'),
        ({}, {"rater": None}, "`rater` or as `occasion`"),
        ({}, {"id_pattern": "^z"}, "  id_pattern: it does not match"),
        ({}, {"where": {"reader": "r3"}}, 'is never "r3"'),
        ({}, {"where": {"reader": "r1"}}, "2 or more measurements"),
        ({}, {"shared_ids": True}, "only 0 of retest.csv"),
        ({}, {"threshold": 0.99, "absent": "drop"}, "keeps none"),
        ({"reader": ["r1"] * 6}, {}, "data row 1 has the same subject"),
        ({"case": ["a", "a", "", "b", "c", "c"]}, {}, "blank in data row 3"),
        ({"a": ["1", "2", "3", "pending", "5", "5"]}, {}, 'data row 4: "pending"'),
    ],
)
def test_a_bad_table_is_refused_before_fitting(tmp_path, columns, parameters, message):
    table = write(tmp_path, **{"a": [1, 2, 3, 5, 5, 5], **columns})
    spec = table_spec({"features": ["a", "b"]}, transforms=[{"use": "select_stable", **table, **parameters}])
    assert message in refusal(spec, frame())


def test_a_table_of_other_features_is_refused(tmp_path):
    spec = table_spec(transforms=[{"use": "select_stable", **write(tmp_path, other=range(6))}])
    assert "none of the numeric features" in refusal(spec, frame())


def test_it_keeps_the_contract_and_finds_nothing_in_noise(tmp_path):
    rng = np.random.default_rng(0)
    table = write(tmp_path, range(20), **{f"x{j}": np.arange(40) // 2 + rng.normal(0, j % 6, 40) for j in range(80)})
    clinfw.check_plugin(SelectStable, **table)
    assert noise_auc([{"use": "select_stable", **table}]) == pytest.approx(0.5, abs=0.08)


def test_the_prostate_table():
    (path,) = shared("data/prostate-test-retest").glob("*.csv.gz")
    names = np.array(pl.read_csv(path, separator=";", n_rows=0, infer_schema=False).columns[12:-4], dtype=object)
    problem = attrs.evolve(unlabelled([[0]]), features=clinfw.Features(np.zeros((1, len(names))), names))
    where = {"segmentedStructure": "TumorROI_PZ_1"}
    stable = SelectStable(path=path, subject="study", id_pattern="^([^_]+)", occasion="study", where=where, decimal=".")
    fitted = stable.fit(problem)
    # R: ICC(2,1) from the mean squares of aov(value ~ patient + scan), for each feature of the 11 complete pairs.
    assert fitted["table"]["icc"][0] == pytest.approx(0.85826956875, abs=1e-8)
    assert len(fitted["names"]) == 253
