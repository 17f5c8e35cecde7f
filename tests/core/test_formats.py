"""Workbooks, and the files of SAS, SPSS and Stata. Other libraries than the reader's write them."""

import datetime
import gzip
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyreadstat
import pytest
import xlsxwriter
from helpers import cohort_of, command, frame, load_refusal, table_spec

import clinfw
from clinfw.core.reading import statistical_process
from clinfw.core.reading.reader import read_table

DATA = frame(60).with_columns(pl.col("a").round(6), pl.col("b").round(6), pl.col("c").round(6))


def pandas(table=DATA, **columns):
    return pd.DataFrame(table.to_dict(as_series=False)).assign(**columns)


def workbook(path, hidden=(), **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for i, row in enumerate(rows):
                sheet.write_row(i, 0, row)
            if name in hidden:
                sheet.hide()
        (chart := book.add_chart({"type": "line"})).add_series({"values": [name, 1, 1, 2, 1]})
        if len(sheets) > 1:
            book.add_chartsheet("chart").set_chart(chart)
    return path


def cells(table=DATA):
    return [table.columns, *table.rows()]


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


WRITERS = {
    "t.xlsx": lambda path: workbook(path, data=[["Our cohort"], [], *cells()[:9], [], *cells()[9:]]),
    "t.dta": lambda path: pandas().to_stata(path, write_index=False),
    "T.DTA": lambda path: pyreadstat.write_dta(pandas(), path),
    "t.sav": lambda path: pyreadstat.write_sav(pandas(), path, row_compress=True),
    "t.zsav": lambda path: pyreadstat.write_sav(pandas(), path, compress=True),
    "t.xpt": lambda path: pyreadstat.write_xport(pandas(), path, file_format_version=5),
    "t.tsv": lambda path: DATA.write_csv(path, separator="\t"),
    "t.parquet": DATA.write_parquet,
}


def check_same(path):
    cohort = cohort_of(table_spec({"path": path}))
    np.testing.assert_allclose(cohort.features.values[:, :3], DATA["a", "b", "c"], rtol=1e-14)
    assert cohort.features.values[:, 3].tolist() == (DATA["sex"] == "M").to_list()
    assert cohort.ids.to_list() == DATA["id"].to_list()
    assert cohort.outcome.event.tolist() == (DATA["status"] == "dead").to_list()


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_same_cohort(tmp_path, name):
    WRITERS[name](tmp_path / name)
    check_same(tmp_path / name)


@pytest.mark.parametrize("name", ["t.xlsx", "t.tsv", "t.parquet", pytest.param("t.dta", marks=pytest.mark.slow)])
def test_a_packed_file_gives_the_same_cohort(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    (tmp_path / f"{name}.gz").write_bytes(gzip.compress(path.read_bytes()))
    check_same(tmp_path / f"{name}.gz")
    check_same(zipped(tmp_path / "t.zip", {f"export/{name}": path.read_bytes(), f"__MACOSX/._{name}": b"."}))


@pytest.mark.slow
@pytest.mark.parametrize("name", WRITERS)
def test_a_file_cut_short_never_gives_fewer_rows(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    whole = path.read_bytes()
    # Text and SAS's transport files state no length, so only a cut within a record can show.
    for end in [len(whole) - 500] if name in ("t.tsv", "t.xpt") else range(1, len(whole) - 100, len(whole) // 5):
        path.write_bytes(whole[:end])
        with pytest.raises(clinfw.InputError):
            read_table(path, "status")


@pytest.mark.slow
@pytest.mark.parametrize("name", WRITERS)
def test_a_damaged_file_gives_a_cohort_or_a_clear_error(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    whole, rng, refused = path.read_bytes(), np.random.default_rng(0), 0
    for reach in [300, 1500, len(whole)] * 4:
        content = np.frombuffer(whole, np.uint8).copy()
        content[rng.integers(reach, size=12)] = rng.integers(256, size=12)
        path.write_bytes(content)
        try:
            assert len(cohort_of(table_spec({"path": path})))
        except clinfw.InputError:
            refused += 1
    assert refused


def test_a_header_that_claims_a_vast_size_is_refused(tmp_path):
    WRITERS["t.sav"](path := tmp_path / "t.sav")
    whole = path.read_bytes()
    # Where SPSS keeps the number of rows, and the size of a record that the library would try to hold.
    for at in (80, whole.index(b"\x07\0\0\0\x0d\0\0\0") + 8):
        path.write_bytes(whole[:at] + b"\xff\xff\xff\x3f" + whole[at + 4 :])
        assert "t.sav" in load_refusal(table_spec({"path": path}))


def test_sas_special_missing_values_are_missing(tmp_path):
    pyreadstat.write_xport(pd.DataFrame({"x": [1.0, np.nan, np.nan, 2.0]}), path := tmp_path / "t.xpt")
    path.write_bytes(path.read_bytes().replace(b"." + bytes(7), b"F" + bytes(7), 1))
    assert read_table(path, "x").frame["x"].to_list() == [1, None, None, 2]


def test_a_workbooks_cells_keep_their_exact_values(tmp_path):
    rows = [
        ["id", "tiny\n(mol)", "mixed", "comma", "status"],
        ["0870", 1.23456789012e-11, 1.234, "0,5", True],
        [870, 2.5, "NA", "1,25", False],
        ["1234567890123456789", 3, 4.567, "2", False],
    ]
    cohort = cohort_of(table_spec({"path": workbook(tmp_path / "t.xlsx", data=rows)}, {"event": 1}))
    assert cohort.ids.to_list() == ["0870", "870", "1234567890123456789"]
    assert list(cohort.features.names) == ["tiny (mol)", "mixed", "comma"]
    np.testing.assert_array_equal(cohort.features.values.T[:2], [[1.23456789012e-11, 2.5, 3], [1.234, np.nan, 4.567]])
    assert cohort.features.values[:, 2].tolist() == [0.5, 1.25, 2]
    assert cohort.outcome.event.tolist() == [True, False, False]


def test_the_sheet_is_the_one_with_the_outcome_or_is_asked_for(tmp_path):
    path, notes = tmp_path / "t.xlsx", [["Made", "today"], ["by", "us"]]
    workbook(path, ["old"], notes=notes, old=cells(DATA[:20]), data=cells(), blank=[])
    assert cohort_of(table_spec({"path": path})).size == "t.xlsx (data): 60 patients"
    assert len(cohort_of(table_spec({"path": path, "sheet": "old"}))) == 20
    assert 'Did you mean "data"?' in load_refusal(table_spec({"path": path, "sheet": "Data1"}))
    workbook(path, early=cells(DATA[:20]), late=cells(DATA[20:]))
    assert '"early", "late". Name one as `sheet`' in load_refusal(table_spec({"path": path}))
    assert len(cohort_of(table_spec({"path": path, "sheet": "early", "stack": {"path": path, "sheet": "late"}}))) == 60


@pytest.mark.slow
def test_the_commands_take_a_sheet(tmp_path):
    risks = cells(DATA.select("status", risk=pl.col("a").rank() / 61))
    scores = [
        ["model", "fold", "auc"],
        *([m, f, 0.7 + (f * 7 + i * f) % 5 / 50] for i, m in enumerate("ab") for f in range(5)),
    ]
    path = workbook(tmp_path / "t.xlsx", a=risks[:30], b=risks, c=scores, d=scores)
    options = "--outcome status --event dead --risk risk --sheet b --out".split()
    assert "t.xlsx (b): 60 patients" in command("evaluate", path, *options, tmp_path / "one").stdout
    options = "--score auc --factor model --fold fold --sheet d --out".split()
    assert command("compare", path, *options, tmp_path / "two").returncode == 0


def test_ids_stored_as_numbers_match_ids_stored_as_text(tmp_path):
    pyreadstat.write_sav(pandas(id=np.arange(60.0) + 123456789012), tmp_path / "t.sav")
    pl.DataFrame({"id": np.arange(60)[::-1] + 123456789012, "d": range(60)}).write_csv(tmp_path / "d.csv")
    cohort = cohort_of(table_spec({"path": tmp_path / "t.sav", "features": "d", "join": [tmp_path / "d.csv"]}))
    assert (cohort.ids[0], cohort.features.values[0, 0], len(cohort)) == ("123456789012", 59, 60)


def test_ids_that_their_format_has_rounded_are_refused(tmp_path):
    pandas(id=np.arange(20_000_000, 20_000_060).astype(np.float32)).to_stata(tmp_path / "t.dta", write_index=False)
    long = DATA.with_columns(id=10**18 + pl.int_range(60))
    workbook(tmp_path / "t.xlsx", data=cells(long))
    workbook(tmp_path / "mixed.xlsx", data=[*cells(long), DATA.row(0)])
    for name in ("t.dta", "t.xlsx", "mixed.xlsx"):
        assert "rounded to one id" in load_refusal(table_spec({"path": tmp_path / name}))


@pytest.fixture(params=["sav", pytest.param("dta", marks=pytest.mark.slow)])
def labelled(request, tmp_path):
    """The first two rows of `stage` and `age` are declared missing: by codes in SPSS, and as .a and .b in Stata."""
    spss, path = request.param == "sav", tmp_path / f"t.{request.param}"
    first, second = (9, 998) if spss else "ab"
    columns = {
        "stage": [first, first, *[1, 2] * 29],
        "age": [second, first, *range(30, 88)],
        "pain": [*range(1, 11)] * 6,
        "dose": [99, *range(1, 60)],
        "status": [1, 2] * 30,
    }
    labels = {"stage": {1: "I", 2: "II", first: "Unknown"}, "status": {1: "Alive", 2: "Dead"}}
    labels |= {"pain": {1: "None", 10: "Worst"}, "dose": {99: "Refused"}}
    table = pandas(**{name: pd.Series(values, dtype=object) for name, values in columns.items()})
    if spss:
        missing = {"stage": [9], "age": [{"lo": 990, "hi": 999}, 9]}
        pyreadstat.write_sav(table, path, variable_value_labels=labels, missing_ranges=missing)
    else:
        missing = {"stage": ["a"], "age": ["a", "b"]}
        pyreadstat.write_dta(table, path, variable_value_labels=labels, missing_user_values=missing)
    return path


def test_labels_name_the_levels_and_declared_missing_values_are_missing(labelled):
    cohort = cohort_of(table_spec({"path": labelled, "features": ["stage", "age"]}, {"event": 2, "non_event": "alive"}))
    assert cohort.features.levels == {"stage": ("I", "II")}
    np.testing.assert_array_equal(cohort.features.values[:4].T, [[np.nan, np.nan, 0, 1], [np.nan, np.nan, 30, 31]])
    assert cohort.outcome.event[:2].tolist() == [False, True]


def test_a_label_among_numbers_never_passes_for_a_number(labelled):
    dataset = {"path": labelled, "features": ["pain", "dose"]}
    message = load_refusal(table_spec(dataset))
    assert all(part in message for part in ('"Refused" is not a number', "`dataset.missing`", "under `codes`"))
    cohort = cohort_of(table_spec(dataset | {"codes": "pain", "missing": {"dose": 99}}))
    np.testing.assert_array_equal(cohort.features.values[[0, 9]].T, [[1, 10], [np.nan, 9]])


def test_rules_and_recoding_may_name_a_code_or_its_label(labelled):
    dataset = {"path": labelled, "features": "stage", "recode": {"status": {1: "no", "Dead": "yes"}}}
    message = load_refusal(table_spec(dataset | {"include": {"column": "stage", "one_of": 2}}, {"event": "yes"}))
    assert '"status" holds "yes" (29)' in message


@pytest.mark.parametrize(
    "name", ["t.xlsx", *(pytest.param(f"t.{s}", marks=pytest.mark.slow) for s in ("sav", "dta", "xpt"))]
)
def test_dates_are_read_whatever_the_formats_epoch(tmp_path, name):
    start, days = datetime.date(1959, 4, 3), np.arange(60) * 10
    table = DATA.with_columns(start=start, end=pl.Series([start + datetime.timedelta(int(day)) for day in days]))
    if name == "t.xlsx":
        workbook(tmp_path / name, data=cells(table))
    else:
        writers = {"t.sav": pyreadstat.write_sav, "t.dta": pyreadstat.write_dta, "t.xpt": pyreadstat.write_xport}
        writers[name](pandas(table), tmp_path / name)
    dataset = {"path": tmp_path / name, "include": {"column": "end", "min": "1959-04-13"}}
    cohort = cohort_of(table_spec(dataset, {"start": "start", "end": "end", "unit": "days", "horizon": 305}))
    assert cohort.outcome.time.tolist() == days[1:].tolist()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.rds", b"X\n", "write.csv"),
        ("t.por", b"", "Save it as .sav"),
        ("t.sas7bdat", b"id,status\n1,2\n", "as a SAS file"),
        ("t.xlsx", b"\xd0\xcf\x11\xe0" + bytes(600), "password"),
    ],
)
def test_what_cannot_be_read_says_why(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    assert message in load_refusal(table_spec({"path": tmp_path / name}))


def test_a_zip_of_several_files_is_refused(tmp_path):
    path = zipped(tmp_path / "t.zip", {"a.csv": DATA.write_csv(), "b.csv": DATA.write_csv()})
    assert 'holds "a.csv", "b.csv"' in load_refusal(table_spec({"path": path}))


def with_formulas(path, values, mode="auto"):
    """As xlsxwriter saves them. With no value it stores 0, and asks the spreadsheet to calculate."""
    with xlsxwriter.Workbook(path) as book:
        book.set_calc_mode(mode)
        book.add_worksheet("notes").write("A1", "=TODAY()")
        sheet = book.add_worksheet("data & more")
        sheet.write_row(0, 0, ["status", "dose"])
        for row, value in enumerate(values, 1):
            sheet.write(row, 0, "dead")
            sheet.write_formula(row, 1, "=1+1", None, *([] if value is None else [value]))
    return path


def test_a_formula_gives_its_saved_value(tmp_path):
    path = with_formulas(tmp_path / "t.xlsx", [2.5, 0, "#DIV/0!"])
    assert read_table(path, "status").frame["dose"].to_list() == [2.5, 0, None]


def test_a_formula_whose_result_is_empty_text_is_missing(tmp_path):
    with zipfile.ZipFile(with_formulas(tmp_path / "t.xlsx", [2.5, "blank"])) as archive:
        members = {name: archive.read(name).replace(b"<v>blank</v>", b"<v></v>") for name in archive.namelist()}
    assert read_table(zipped(tmp_path / "t.xlsx", members), "status").frame["dose"].to_list() in (
        [2.5, None],
        ["2.5", ""],
    )


def test_a_formula_that_was_never_calculated_is_refused(tmp_path):
    book = openpyxl.Workbook()
    for row in (["status", "dose"], ["dead", 1], ["alive", "=B2*2"]):
        book.active.append(row)
    book.save(tmp_path / "empty.xlsx")
    zeros = [(with_formulas(tmp_path / f"{mode}.xlsx", [None] * 3, mode), "B2") for mode in ("auto", "manual")]
    for path, cell in [(tmp_path / "empty.xlsx", "B3"), *zeros]:
        with pytest.raises(clinfw.InputError, match=f"the cell {cell} holds a formula with no saved value"):
            read_table(path, "status")


def test_a_slightly_malformed_workbook_is_read_or_clearly_refused(tmp_path):
    def edited(path, edit):
        with zipfile.ZipFile(path) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        return zipped(path, members | {"xl/workbook.xml": edit(members["xl/workbook.xml"])})

    check_same(edited(workbook(tmp_path / "t.xlsx", data=cells()), lambda xml: xml + b"\0"))
    assert (
        len(read_table(edited(with_formulas(tmp_path / "f.xlsx", [2]), lambda xml: b"\n" + xml), "status").frame) == 1
    )
    with pytest.raises(clinfw.InputError, match="malformed"):
        read_table(edited(tmp_path / "f.xlsx", lambda xml: xml + b"\0"), "status")


def test_the_long_strings_of_stata_119(tmp_path):
    notes = ["a" * 3000, "б" * 10, "c" * 3000]  # noqa: RUF001
    table = pd.DataFrame({"n": [1, 2, 3], "note": notes, "other": notes[::-1]})
    table.to_stata(tmp_path / "t.dta", version=119, convert_strl=["note", "other"], write_index=False)
    assert read_table(tmp_path / "t.dta", "n").frame.to_dict(as_series=False) == table.to_dict("list")


@pytest.mark.parametrize("name", ["t.dta", "t.sav", "t.xpt"])
def test_a_large_file_is_read_in_blocks_of_columns(tmp_path, monkeypatch, name):
    WRITERS[name](path := tmp_path / name)
    whole = statistical_process.convert(path.read_bytes(), path.suffix, 100, 1000, True)[1]
    monkeypatch.setattr(statistical_process, "BLOCK_CELLS", 4 * 60)
    assert statistical_process.convert(path.read_bytes(), path.suffix, 100, 1000, True)[1].equals(whole)
    assert whole.shape == DATA.shape
    assert statistical_process.convert(path.read_bytes(), path.suffix, 100, 300, True)[1].is_empty()
