"""Reads one sheet of a workbook."""

import io
import re
import zipfile
from typing import Any

import polars as pl

from clinfw.core.contracts.sources import Source
from clinfw.core.errors import InputError, listing, suggest
from clinfw.core.reading import limits
from clinfw.core.reading.formulas import refuse_uncalculated
from clinfw.core.reading.header import HEADER_LINES, Rank, column_names, header_rank
from clinfw.core.reading.numbers import NO_HINT, number_text
from clinfw.core.reading.text import ZIP

SPAN = re.compile(rb'<(?:\w+:)?dimension ref="(?:\w+:)?([A-Z]{1,3})(\d{1,7})"')


def read_workbook(raw: bytes, name: str, landmark: str, sheet: str | None) -> Source:
    """Without `sheet`, it is the one visible sheet whose header names `landmark`."""
    import fastexcel

    if raw.startswith(ZIP):
        _check_size(raw, name)
    try:
        book = fastexcel.read_excel(raw)
        sheet, texts, start = _choose(book, name, landmark, sheet)
        # As text, the library rounds a number to nine decimals. As numbers, it turns the text "0870" into 870.
        # As flags, it leaves text null, which tells the two apart.
        numbers, flags = (_load(book, sheet, kind).to_polars()[start + 1 :] for kind in ("float", "boolean"))
    except (fastexcel.FastExcelError, pl.exceptions.PanicException) as error:
        reason = str(error).splitlines()[0]
        raise InputError(
            f"{name} could not be read as a workbook ({reason}). Save it again with no password, or as CSV."
        ) from None
    title = name if len(book.sheet_names) == 1 else f"{name} ({sheet})"
    if raw.startswith(ZIP):
        refuse_uncalculated(raw, sheet, title)
    names = column_names([cell or "" for cell in texts.row(start)], title)
    cells = zip(names, texts[start + 1 :], numbers, flags, strict=True)
    columns = [_column(text, number.set(flag.is_null(), None)).alias(own) for own, text, number, flag in cells]
    return Source(frame=pl.DataFrame(columns), title=title, separator=NO_HINT)


def _load(book: Any, sheet: str, kind: str) -> Any:
    return book.load_sheet(sheet, header_row=None, dtypes=kind)


def _choose(book: Any, name: str, landmark: str, sheet: str | None) -> tuple[str, pl.DataFrame, int]:
    """The sheet, its cells as text, and its header's row."""
    if sheet is not None and sheet not in book.sheet_names:
        raise InputError(f'sheet: {name} has no sheet "{sheet}". {suggest(sheet, book.sheet_names)}')
    found: dict[str, tuple[Rank, pl.DataFrame, int]] = {}
    for own in book.sheet_names if sheet is None else [sheet]:
        if (loaded := _load(book, own, "string")).visible == "visible" or sheet:
            limits.check_shape(name, loaded.height, loaded.width, limits.MAX_SHEET_CELLS)
            texts = loaded.to_polars()
            rows = enumerate(texts.head(HEADER_LINES).fill_null("").iter_rows())
            if ranks := [(rank, number) for number, row in rows if (rank := header_rank(row, number, landmark))]:
                found[own] = min(ranks)[0], texts, min(ranks)[1]
    if not found:
        raise InputError(f"{name} has no {f'table in {listing([sheet])}' if sheet else 'sheet with a table'}.")
    chosen = [own for own, (rank, *_) in found.items() if not rank[0]] or list(found)
    if len(chosen) > 1:
        raise InputError(f"{name} has the sheets {listing(chosen)}. Name one as `sheet`, or save it by itself.")
    return chosen[0], *found[chosen[0]][1:]


def _column(text: pl.Series, numbers: pl.Series) -> pl.Series:
    if text.is_in(["true", "false"]).all():  # flags stay words, as they are in a CSV file
        return text
    if numbers.count() == text.count():
        return numbers
    # Excel has rounded a number of over 15 digits, and only its notation can still show that.
    written, long = number_text(numbers), (numbers.abs() >= 1e15).arg_true()
    if len(long):
        written = written.scatter(long, [f"{number:.14E}" for number in numbers[long]])
    return written.fill_null(text.str.strip_suffix(" 00:00:00"))


def _check_size(raw: bytes, name: str) -> None:
    with zipfile.ZipFile(io.BytesIO(raw)) as archive:
        limits.check_unpacked(name, sum(member.file_size for member in archive.infolist()))
        for member in archive.infolist():
            with archive.open(member) as stream:
                if span := SPAN.search(stream.read(4096)):
                    width = sum((letter - 64) * 26**i for i, letter in enumerate(span[1][::-1]))
                    advice = "Delete the rows and columns beyond the table, or save it as CSV."
                    limits.check_shape(f"A sheet of {name}", int(span[2]), width, limits.MAX_SHEET_CELLS, advice)
                while stream.read(1 << 20):  # the sum is checked at the end, and fails if the size was understated
                    pass
