import html
import itertools
import re

import numpy as np
import polars as pl
import pytest
from helpers import command, shared
from scipy.stats import t

import clinfw
from clinfw.stats.mixed_inference import sidak_critical

NAMES = {"score": "score", "factor": ["dataset", "learner"], "fold": "fold"}


def scores(repeats=1):
    """Synthetic: 3 data sets x 2 learners, in 4 folds a repeat."""
    rows = list(itertools.product("abc", "xy", range(repeats), range(4)))
    table = pl.DataFrame(rows, ["dataset", "learner", "repeat", "fold"], orient="row")
    return table.with_columns(score=0.02 * pl.col("fold") + np.random.default_rng(0).normal(0.7, 0.02, len(rows)))


def tables(data, **options):
    return clinfw.compare(data, **NAMES | options).tables


@pytest.mark.parametrize(("file", "prefix"), [("scores.csv", ""), ("scores_unbalanced.csv", "unbalanced_")])
def test_the_classical_figures_are_rs(reference, file, prefix):
    data, expected = reference("lmm", file)
    found = tables(data)

    def same(table, key, **columns):
        for column, suffix in columns.items():
            tolerance = {"abs": 0.05} if "df" in column else {"abs": 1e-4} if "p_value" in column else {"rel": 1e-4}
            name = column if column == "estimate" else f"classical_{column}"
            assert table[name].to_list() == pytest.approx(expected[f"{prefix}{key}_{suffix}"], **tolerance)

    variances = [expected[f"{prefix}variance_{name}"] for name in ("fold", "residual")]
    assert found["variance_components"]["variance"].to_list() == pytest.approx(variances, rel=1e-4)
    same(found["f_tests"], "anova", f="f", df_numerator="df_num", df_denominator="df_den", p_value="p_value")
    common = {name: name for name in ("se", "df", "low", "high")}
    means = common | {"estimate": "mean", "simultaneous_low": "sidak_low", "simultaneous_high": "sidak_high"}
    pairs = common | {"estimate": "estimate", "p_value": "p_value"}
    same(found["marginal_means"].sort("learner", "dataset"), "emm", **means)
    for factor in NAMES["factor"]:
        same(found["margins"].filter(factor=factor), f"emm_by_{factor}", **means)
        same(found["contrasts"].filter(family=factor), f"tukey_{factor}", **pairs)
    same(found["contrasts"].filter(family="learner within dataset"), "tukey_learner_within_dataset", **pairs)
    # R's cells run with the first factor fastest.
    swapped = tables(data, factor=["learner", "dataset"])["contrasts"]
    same(swapped.filter(family="all pipelines"), "tukey_cells", **pairs)


def test_the_published_means_and_their_limits_are_reproduced():
    page = shared("data/benchmark-radiomics/emms.html").read_text(encoding="utf-8")
    cells = [html.unescape(cell.strip()) for cell in re.findall(r"<td[^>]*>([^<]+)</td>", page)]
    path = shared("data/benchmark-radiomics/bmr_scores_sirfloxRadiomics.csv")
    means = tables(path, score="surv.graf", factor=["task_id", "learner_id"], fold="iteration")["marginal_means"]
    assert len(means) == 2 * len(cells) / 8 == 60
    for i, (task, pca, *figures) in enumerate(np.reshape(cells, (30, 8)).tolist()):
        # The page's learner headings are misplaced: within each data set, each learner has two rows.
        learner = ("glmnet", "RSF", "xgboost")[i // 2 % 3]
        for tuning, published in zip(("untuned", "tuned"), np.array(figures, float).reshape(2, 3), strict=True):
            row = means.filter(task_id=task, learner_id=f"{learner} ({pca}, {tuning})").row(0, named=True)
            half = sidak_critical(row["classical_df"], 5) * row["classical_se"]  # its families are of five
            assert row["estimate"] == pytest.approx(published[0], abs=5e-5)
            assert [row["estimate"] - half, row["estimate"] + half] == pytest.approx(published[1:], abs=1e-4)


def test_the_default_is_corrected_and_the_classical_can_be_chosen():
    default, classical = tables(scores()), tables(scores(), inference="classical")
    for name in ("marginal_means", "margins", "contrasts"):
        assert default[name]["estimate"].equals(classical[name]["estimate"])
        assert default[name]["classical_low"].equals(classical[name]["low"])
    wide = scores().pivot("dataset", index=["learner", "fold"], values="score").filter(learner="y")
    difference = wide["a"] - wide["c"]
    se = difference.std() * (2 / 3) ** 0.5
    row = default["contrasts"].filter(within="y", level="a", minus="c").row(0, named=True)
    assert row["high"] == pytest.approx(difference.mean() + se * t.isf((1 - 0.95 ** (1 / 3)) / 2, 3))
    assert row["p_value"] == pytest.approx(1 - (1 - 2 * t.sf(abs(difference.mean()) / se, 3)) ** 3)


def test_repeats_can_be_named_or_stated_and_are_otherwise_assumed():
    data = scores(repeats=3)
    numbered = data.with_columns(fold=4 * pl.col("repeat") + pl.col("fold"))
    named, stated = tables(data, repeat="repeat"), tables(numbered, folds_per_repeat=4)
    assert named["marginal_means"].equals(stated["marginal_means"])
    assumed = clinfw.compare(numbered, **NAMES)
    assert assumed.tables["marginal_means"].equals(tables(numbered, folds_per_repeat=5)["marginal_means"])
    assert "assumed to have 5 folds" in assumed.notes[-1]


def test_what_needs_an_empty_cell_is_empty_with_a_reason():
    found = tables(scores().remove(dataset="a", learner="x"))
    assert found["marginal_means"]["estimate"].is_null().to_list() == [True] + [False] * 5
    assert found["margins"].drop_nulls("estimate")["level"].to_list() == ["b", "c", "y"]
    for name in ("marginal_means", "margins", "contrasts"):
        assert (
            found[name]["note"].str.starts_with("not estimable").fill_null(False).equals(found[name]["low"].is_null())
        )
    assert found["f_tests"]["classical_df_numerator"].to_list() == [1, None, 1]
    assert found["f_tests"]["note"].null_count() == 0


def test_a_lone_score_or_a_constant_difference_has_no_corrected_error():
    lone = tables(scores().remove(pl.col("fold") > 0, dataset="a", learner="x"))["marginal_means"].row(0, named=True)
    assert (lone["se"], lone["classical_se"] > 0, "one fold only" in lone["note"]) == (None, True, True)
    twins = tables(scores().with_columns(pl.col("score").first().over("dataset", "fold")))
    assert twins["f_tests"]["p_value"].is_null().to_list() == [False, True, True]
    pair = twins["contrasts"].filter(family="learner").row(0, named=True)
    assert (pair["p_value"], "same in every fold" in pair["note"]) == (None, True)


def test_a_factor_of_one_level_changes_nothing():
    data = scores().filter(learner="x")
    alone = tables(data, factor="dataset")
    assert alone["f_tests"]["term"].to_list() == ["dataset"]
    for factors in (["dataset", "learner"], ["learner", "dataset"]):
        both = tables(data, factor=factors)
        assert both["f_tests"].equals(alone["f_tests"])
        assert both["contrasts"].equals(alone["contrasts"])


def test_the_command_reads_a_spreadsheets_file_and_writes_the_folder(tmp_path):
    data = scores().with_columns(pl.col("learner").replace("x", "null"))
    text = data.write_csv(separator=";", decimal_comma=True) + "a;y;0;9;NA\n"
    (tmp_path / "s.csv").write_text("Synthetic scores\n" + text, encoding="utf-16")
    options = "--score score --factor dataset --factor learner --fold fold --out out".split()
    done = command("compare", "s.csv", *options, cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    assert "no score: 1 row" in done.stdout
    means = pl.read_csv(tmp_path / "out/tables/marginal_means.csv")[
        "dataset", "learner", "estimate", "se", "low", "high"
    ]
    assert means["estimate"].to_numpy() == pytest.approx(data["score"].to_numpy().reshape(6, 4).mean(axis=1))
    assert "<svg" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_only_the_same_comparison_is_overwritten(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(clinfw.InputError, match="did not write"):
        tables(scores(), out=tmp_path)
    for inference in ("corrected", "classical"):
        tables(scores(), out=tmp_path / "out", inference=inference)
    with pytest.raises(clinfw.InputError, match="another study"):
        tables(scores()[1:], out=tmp_path / "out")
    assert set(pl.read_csv(tmp_path / "out/tables/f_tests.csv")["method"]) == {"classical"}


def with_text(column, text):
    return scores().with_columns(scores()[column].cast(pl.String).scatter([2], text))


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (scores(), {"score": "scor"}, 'no column "scor". Did you mean "score"'),
        (scores(), {"fold": "learner"}, "named twice"),
        (scores(), {"factor": ["dataset", "learner", "repeat"]}, "one or two columns"),
        (scores(), {"score": "dataset", "factor": "learner"}, "not numbers"),
        (scores(), {"inference": "classic"}, 'Did you mean "classical"'),
        (scores(), {"folds_per_repeat": 10}, "from 2 to the table's 4 folds"),
        (scores(), {"decimal": ";"}, "decimal"),
        (scores(), {"fold": "repeat", "repeat": "fold"}, "Each repeat has one fold"),
        (scores(), {"factor": "dataset"}, 'rows 1 and 5 .* differ in "learner"'),
        (scores(2), {}, 'differ in "repeat".*--repeat'),
        (scores().rename({"dataset": "se"}), {"factor": ["se", "learner"]}, "Rename it"),
        (scores().filter(fold=0), {}, "at least two folds"),
        (scores().clear(), {}, "no numbers"),
        (scores().with_columns(score=0.5), {}, "same in every fold"),
        (scores(9).with_row_index(), {"factor": "index"}, "200 pipelines"),
        (with_text("score", "failed"), {}, r'row 3: "failed" is not a number.* Mend it\.$'),
        (with_text("score", "1e300"), {}, "leave it blank"),
        (with_text("fold", "NA"), {}, "blank in 1 row with a score, first in data row 3"),
    ],
)
def test_bad_input_is_refused(data, options, message):
    with pytest.raises(clinfw.InputError, match=message):
        tables(data, **options)
