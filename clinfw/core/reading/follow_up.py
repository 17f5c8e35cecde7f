"""Works out the length of follow-up from dates."""

import numpy as np
import polars as pl

from clinfw.core.errors import InputError, count
from clinfw.core.reading.columns import ColumnReader
from clinfw.core.reading.dates import read_dates
from clinfw.core.spec import OutcomeSpec
from clinfw.stats.arrays import Array

DAYS = {"days": 1, "weeks": 7, "months": 365.25 / 12, "years": 365.25}


def from_dates(frame: pl.DataFrame, cause: Array, spec: OutcomeSpec, reader: ColumnReader) -> Array:
    """The follow-up of the rows in `reader.rows`, which have these causes. NaN where a date is blank."""
    names = [name for name in (spec.start, spec.end, spec.event_date) if name]
    start, end, *given = read_dates([frame[name].gather(reader.rows) for name in names], reader).T

    def refuse(wrong: Array, name: str | None, what: str, advice: str) -> None:
        if wrong.any():
            first = reader.place(int(wrong.argmax()), str(name))
            raise InputError(f"outcome: {what} in {count(int(wrong.sum()), 'row')} (the first is {first}). {advice}")

    for event in given:
        dated = ~np.isnan(event)
        advice = "Mend them, or give `end` alone, as the date of the event or of last contact."
        refuse(dated & (cause == 0), spec.event_date, f'"{spec.event_date}" is filled in, with no event,', advice)
        refuse(event < start, spec.event_date, f'"{spec.event_date}" is before "{spec.start}"', "Mend them.")
        # An event without its date is unknown. The last contact may be years after it.
        end = np.where(dated | (cause == 1), event, end)
    refuse(end < start, spec.end, f'"{spec.end}" is before "{spec.start}"', "Mend them.")
    if spec.unit in ("months", "years") and (months := _whole_months(start, end)) is not None:
        return months if spec.unit == "months" else months / 12
    return (end - start) / DAYS[str(spec.unit)]


def _whole_months(start: Array, end: Array) -> Array | None:
    """The months between dates that are known only to the month, and so all fall on one day of it.

    Counted in days, 36 such months would end before or after a horizon of 36, as the leap years fell.
    """
    dated = ~np.isnan(end - start)
    days = np.array([start[dated], end[dated]]).astype(int).astype("datetime64[D]")
    months = days.astype("datetime64[M]")
    if len(np.unique(days - months)) != 1:
        return None
    elapsed = np.full(len(start), np.nan)
    elapsed[dated] = (months[1] - months[0]).astype(int)
    return elapsed
