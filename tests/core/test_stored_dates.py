"""Numbers that SAS, SPSS and Stata mark as dates. The expected dates are worked out from each program's epoch."""

from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from helpers import cohort_of, frame, load_refusal, shared, table_spec

from clinfw.core.reading.reader import read_table
from clinfw.core.reading.stored_dates import as_dates

DAY = date(2009, 4, 3)
SINCE_1960, SINCE_1582 = (DAY - date(1960, 1, 1)).days, (DAY - date(1582, 10, 14)).days
NOON = datetime(2009, 4, 3, 12)
CASES = [
    *(("Stata", form, SINCE_1960, DAY) for form in ("%td", "%d", "%-td", "%tdCCYY-NN-DD", "%dD_m_Y")),
    *(("Stata", form, (SINCE_1960 + 0.5) * 864e5, NOON) for form in ("%tc", "%tcCCYY-NN-DD_HH:MM:SS")),
    ("Stata", "%tC", (SINCE_1960 + 0.5) * 864e5 + 24_000, NOON),  # 24 leap seconds had passed
    ("Stata", "%tw", 49 * 52 + 51, date(2009, 12, 24)),
    ("Stata", "%tm", 49 * 12 + 3, date(2009, 4, 1)),
    ("Stata", "%tmMon_CCYY", -1, date(1959, 12, 1)),
    ("Stata", "%tq", 49 * 4 + 3, date(2009, 10, 1)),
    ("Stata", "%th", -1, date(1959, 7, 1)),
    ("Stata", "%ty", 2009, date(2009, 1, 1)),
    *(("Stata", form, 12.5, 12.5) for form in ("%9.0g", "%tg", "%tbward")),
    *(
        ("SAS", form, SINCE_1960, DAY)
        for form in ("DATE9.", "E8601DA10.", "e8601da", "DDMMYYS10", "MONTH2.", "YYQ6", "DEUDFDD10.")
    ),
    *(("SAS", form, (SINCE_1960 + 0.5) * 86400, NOON) for form in ("DATETIME22.3", "E8601DT19.", "DTDATE9.")),
    *(("SAS", form, 12.5, 12.5) for form in ("MONTHF8.", "TIMEPT.", "DATEGRP", "YEARS", "DAYS", "BEST12.", "8.2")),
    ("SAS", "TIME8.", 30 * 3600, 30 * 3600),
    *(("SPSS", form, SINCE_1582 * 86400, DAY) for form in ("DATE11", "EDATE10", "SDATE10", "MOYR8", "WKYR10")),
    *(("SPSS", form, (SINCE_1582 + 0.5) * 86400, NOON) for form in ("DATETIME20", "YMDHMS19")),
    *(("SPSS", form, 3, 3) for form in ("MONTH9", "WKDAY9", "F8.2", "DTIME11")),
]


@pytest.mark.parametrize(("program", "form", "stored", "meant"), CASES)
def test_a_format_gives_the_unit(program, form, stored, meant):
    assert as_dates(pl.Series("x", [stored, None]), program, form).to_list() == [meant, None]


def test_stata_dates_equal_those_of_pandas(tmp_path):
    days = pd.to_datetime(np.random.default_rng(0).integers(-20_000, 25_000, 200), unit="D")
    units = {unit: unit for unit in ("tc", "td", "tw", "tm", "tq", "th", "ty")}
    pd.DataFrame(dict.fromkeys(units, days)).to_stata(tmp_path / "t.dta", convert_dates=units, write_index=False)
    ours, theirs = read_table(tmp_path / "t.dta", "tc").frame, pd.read_stata(tmp_path / "t.dta")
    assert ours.cast(pl.Date).to_dict(as_series=False) == {unit: theirs[unit].dt.date.tolist() for unit in units}
    assert read_table(tmp_path / "t.dta", "tc", codes=["ty"]).frame["ty"].to_list() == days.year.tolist()


def test_an_spss_time_over_a_day_is_kept(tmp_path):
    table = pd.DataFrame({"stay": [3600.0, 30 * 3600, 500 * 3600], "n": [1.0, 2, 3]})
    pyreadstat.write_sav(table, tmp_path / "t.sav", variable_format={"stay": "TIME9"})
    assert read_table(tmp_path / "t.sav", "n").frame["stay"].to_list() == table["stay"].tolist()


@pytest.mark.parametrize(("code", "labels", "message"), [(999, {999: "Unknown"}, '"Unknown"'), (1e15, {}, "9999-")])
def test_a_code_among_dates_is_no_date(tmp_path, code, labels, message):
    table = pd.DataFrame({"id": range(40), "a": range(40), "status": ["dead", "alive"] * 20})
    table = table.assign(start=100.0, end=[code, *np.arange(200.0, 239)])
    formats, path = {"start": "%td", "end": "%td"}, tmp_path / "t.dta"
    pyreadstat.write_dta(table, path, variable_format=formats, variable_value_labels={"end": labels})
    outcome = {"start": "start", "end": "end", "unit": "days", "horizon": 120}
    assert message in load_refusal(table_spec({"path": path}, outcome))


@pytest.mark.parametrize(("unit", "horizon", "day"), [("months", 36, 1), ("years", 3, 1), ("months", 36, 15)])
def test_dates_known_to_the_month_give_whole_months_whatever_the_leap_years(unit, horizon, day):
    years = np.arange(2000, 2040)
    start, end = ([date(year + later, 6, day) for year in years] for later in (0, 3))
    table = pl.DataFrame({"id": years, "a": years, "status": ["dead", "alive"] * 20, "start": start, "end": end})
    outcome = cohort_of(
        table_spec((), {"start": "start", "end": "end", "unit": unit, "horizon": horizon}), table
    ).outcome
    assert outcome.time == pytest.approx(horizon, abs=1e-9)
    assert (outcome.event.sum(), outcome.known.sum()) == (20, 40)


def test_a_few_dates_are_no_category_unless_the_spec_says_so():
    table = frame(60).with_columns(year=pl.date(2000 + pl.int_range(60) % 4, 1, 1))
    assert "Turn dates into numbers" in load_refusal(table_spec(), table)
    assert len(cohort_of(table_spec({"categorical": "year"}), table).features.levels["year"]) == 4


def test_the_shared_files():
    dataset = {"path": shared("cases/formats/stata_months.dta"), "features": ["age"]}
    outcome = {"column": "dead", "event": 1, "start": "dx", "end": "last", "unit": "months", "horizon": 24}
    assert cohort_of(table_spec(dataset, outcome)).outcome.time.mean() == pytest.approx(51.7, abs=0.05)
    table = read_table(shared("cases/formats/own_formats.xpt"), "months").frame
    assert (table["months"].to_list(), table["visit"].to_list()) == ([12.5, 3, 7, 20], [2, 1, 3, 2])
