"""SAS, SPSS and Stata store a date as a number. Only the column's format tells that it is one, and in what unit.

A time of day or a duration is no date, and stays the number of seconds that it is stored as.
"""

import re
from datetime import date, datetime

import polars as pl

DAY = 86_400_000  # milliseconds, as are all lengths of time here
EPOCHS = {"SAS": date(1960, 1, 1), "Stata": date(1960, 1, 1), "SPSS": date(1582, 10, 14)}

LANGUAGES = "(AFR|CAT|CRO|CSY|DAN|DES|DEU|ENG|ESP|EUR|FIN|FRA|FRS|HUN|ITA|MAC|NLD|NOR|POL|PTG|RUS|SLO|SVE)"
# Whole names, because a user's own format may begin as one of these does.
SAS_DATES = re.compile(
    r"DATE|DAY|DOWNAME|JULDAY|JULIAN|MONNAME|MONTH|MONYY|QTRR?|WEEK(DATE|DATX|DAY|[UVW])|WORDDAT[EX]|YEAR|YYMON"
    r"|(DDMMYY|MMDDYY|YYMMDD)[BCDNPS]?|(MMYY|YYMM|YYQR?)[CDNPS]?|YYQZ|YYWEEK[UVW]|(B|E|IS|ND)8601DA|PDJUL[GI]"
    r"|NENGO|MINGUO|HDATE|HEBDATE|"
    rf"{LANGUAGES}DF(DD|DE|DN|DWN|MN|MY|WDX|WKX)|JDATE(YMDW?|MDW?|MON|QTR|SEM|WK|YM)|"
    r"NLDATE((MD|YM|YQ)?[LMS]?|MN|WN?|YR|YW)"
)
SAS_DATETIMES = re.compile(
    rf"DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|(B|E|IS|ND)8601(D[NTXZ]|LX)|{LANGUAGES}DFDT"
    r"|NLDATM((MD|YM|YQ)?[LMS]?|AP|DT|MN|TM|TZ|W[NZ]?|YR|YW|Z)"
)
SPSS_DATES = re.compile(r"[AEJS]?DATE|MOYR|QYR|WKYR")
SPSS_DATETIMES = re.compile(r"DATETIME|YMDHMS")
STATA_UNIT = re.compile(r"%-?(?:t([Ccdwmqhy])|d)")
PERIODS_A_YEAR = {"w": 52, "m": 12, "q": 4, "h": 2, "y": 1}
# The days that followed a leap second, which Stata's %tC counts.
LEAPS = sorted(
    [date(year, 1, 1) for year in (*range(1973, 1981), 1988, 1990, 1991, 1996, 1999, 2006, 2009, 2017)]
    + [date(year, 7, 1) for year in (1972, 1981, 1982, 1983, 1985, 1992, 1993, 1994, 1997, 2012, 2015)]
)


def is_year(display_format: str | None) -> bool:
    return (display_format or "").startswith(("%ty", "%-ty"))


def as_dates(column: pl.Series, program: str, display_format: str | None) -> pl.Series:
    """The column as dates if its format is one of dates, and otherwise as it is."""
    if not (display_format and column.dtype.is_numeric()):
        return column
    numbers, name = column.cast(pl.Float64).fill_nan(None), display_format.upper().rstrip("0123456789.")
    if program == "Stata" and (unit := STATA_UNIT.match(display_format)):
        return _from_stata(numbers, unit[1] or "d")
    if program == "SAS" and SAS_DATES.fullmatch(name):
        return _moments(numbers * DAY, program).dt.date()
    if program == "SPSS" and SPSS_DATES.fullmatch(name):
        return _moments(numbers * 1000, program).dt.date()
    if program != "Stata" and (SAS_DATETIMES if program == "SAS" else SPSS_DATETIMES).fullmatch(name):
        return _moments(numbers * 1000, program)
    return column


def _from_stata(numbers: pl.Series, unit: str) -> pl.Series:
    """A week, month, quarter, half or year is read as its first day."""
    if unit == "C":
        leaps = [(day - EPOCHS["Stata"]).days * DAY + 1000 * earlier for earlier, day in enumerate(LEAPS)]
        numbers -= 1000 * pl.Series(leaps, dtype=pl.Float64).search_sorted(numbers.fill_null(0), "right")
    if unit in "Cc":
        return _moments(numbers, "Stata")
    if unit == "d":
        return _moments(numbers * DAY, "Stata").dt.date()
    periods, first_year = PERIODS_A_YEAR[unit], 0 if unit == "y" else 1960
    year = (pl.first() // periods + first_year).clip(1, 9999).cast(pl.Int32)
    period = (pl.first().clip(-1e9, 1e9) % periods).cast(pl.Int32)
    if unit == "w":  # every year has 52 weeks from 1 January, and the last is longer
        start = pl.date(year, 1, 1) + pl.duration(weeks=period)
    else:
        start = pl.date(year, 1 + period * (12 // periods), 1)
    return numbers.to_frame().select(start.alias(numbers.name)).to_series()


def _moments(elapsed: pl.Series, program: str) -> pl.Series:
    """A code far beyond the calendar becomes its end, which is refused as a date, rather than a missing value."""
    unix = date(1970, 1, 1)
    earliest, latest = ((end.date() - unix).days * DAY for end in (datetime.min, datetime.max))
    since_1970 = (elapsed + (EPOCHS[program] - unix).days * DAY).clip(earliest, latest)
    return since_1970.round().cast(pl.Int64).cast(pl.Datetime("ms"))
