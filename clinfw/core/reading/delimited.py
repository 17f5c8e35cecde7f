"""Reads text whose cells are separated by commas, semicolons, tabs or bars."""

import csv
import io
import itertools
from collections.abc import Collection, Iterator
from contextlib import suppress

import polars as pl

from clinfw.core.errors import InputError, count
from clinfw.core.reading.encodings import decode
from clinfw.core.reading.header import HEADER_LINES, column_names, header_rank
from clinfw.core.reading.limits import check_shape

SEPARATORS = "\t,;|"


def read_delimited(
    raw: bytes, landmark: str, name: str, numbers: Collection[str] = (), encoding: str | None = None
) -> tuple[pl.DataFrame, str]:
    """The table, and its separator. If every column in `numbers` holds plain ones, those are never made text."""
    text = decode(raw, name, encoding)
    start, separator = _find_header(text, landmark, name)
    text = text[sum(map(len, itertools.islice(_lines(text), start))) :]
    records = _records(text, separator, name, start)
    header = next(records)
    names = column_names(header, f"{name}, line {start + 1},")
    check_shape(name, text.count("\n"), len(names))
    body = raw if text.isascii() and len(text) == len(raw) and b"\r" not in raw else text.encode()  # spares a copy
    if not _regular(body, separator, len(names)):
        # polars pads short rows and loses track after a stray quote. The csv module is slower, but knows its lines.
        tidy = io.StringIO()
        csv.writer(tidy, delimiter=separator, lineterminator="\n").writerows(itertools.chain([names], records))
        body = tidy.getvalue().encode()
    del text, records  # a large file is held in one copy fewer
    schema = dict.fromkeys(names, pl.String)
    if numbers and separator != ";":  # among semicolons, a dot may mark thousands
        typed = schema | {name: pl.Float64 for name in numbers if name in schema}
        with suppress(pl.exceptions.ComputeError):
            return pl.read_csv(body, separator=separator, has_header=False, skip_rows=1, schema=typed), separator
    return pl.read_csv(body, separator=separator, has_header=False, schema=schema)[1:], separator


def _regular(body: bytes, separator: str, width: int) -> bool:
    """Whether each line is one whole row, with quotes only around cells."""
    whole = pl.first().str.count_matches(separator, literal=True).eq(width - 1).all()
    lines = pl.scan_lines(body)
    if b'"' in body:
        text = lines.collect().to_series()
        mark = separator.replace("|", r"\|")
        simple, any_cell = (f'("([^"{barred}]|"")*"|[^"{mark}]*)' for barred in (mark, ""))
        rest = ~text.str.contains(f"^{simple}({mark}{simple})*$")
        if not text.filter(rest).str.contains(f"^{any_cell}({mark}{any_cell})*$").all():
            return False
        # Separators within quotes do not count.
        lines = pl.LazyFrame(pl.concat([text.filter(~rest), text.filter(rest).str.replace_all('"[^"]*"', "")]))
    return bool(lines.select(whole).collect(engine="streaming").item())


def _lines(text: str) -> Iterator[str]:
    """Unlike `splitlines`, this makes no second copy, and breaks at newlines alone."""
    start = 0
    while start < len(text):
        end = text.find("\n", start) + 1 or len(text)
        yield text[start:end]
        start = end


def _find_header(text: str, landmark: str, name: str) -> tuple[int, str]:
    """The header's line and separator. Titles, comments and blank lines above it are passed over."""
    options = []
    for number, line in enumerate(itertools.islice(_lines(text), HEADER_LINES)):
        check_shape(name, 1, max(map(line.count, SEPARATORS)) + 1)
        for separator in SEPARATORS:
            # A heading in quotes may wrap onto further lines. If the quote is a stray, the line stands alone.
            cells = _first_record(itertools.islice(_lines(text), number, None), separator, strict=True)
            cells = cells or _first_record(iter([line]), separator, strict=False)
            if rank := header_rank(cells, number, landmark):
                options.append((rank, number, SEPARATORS.index(separator)))
        if options and not any(min(options)[0][:3]):
            break
    if not options:
        raise InputError(f"{name} has no header with columns separated by commas, semicolons, tabs or |.")
    return min(options)[1], SEPARATORS[min(options)[2]]


def _first_record(lines: Iterator[str], separator: str, strict: bool) -> list[str]:
    try:
        return next(csv.reader(lines, delimiter=separator, strict=strict, skipinitialspace=True), [])
    except csv.Error:
        return []


def _records(text: str, separator: str, name: str, skipped: int) -> Iterator[list[str]]:
    reader = csv.reader(_lines(text), delimiter=separator, strict=True, skipinitialspace=True)
    width, last = 0, 0
    try:
        for cells in reader:
            where, spans, last = last + 1, reader.line_num > last + 1, reader.line_num
            width = width or len(cells)
            # Two stray quotes make one valid cell of the rows between them.
            if spans and any("\n" in cell and cell.count(separator) >= width - 1 for cell in cells):
                last = where - 1
                raise csv.Error("a cell runs on over whole rows")
            if len(cells) == width:
                yield cells
            elif "".join(cells).strip():
                raise InputError(
                    f"{name}, line {skipped + where}: the row has {count(len(cells), 'cell')}, but the header "
                    f"has {width}. Mend or remove that line."
                )
    except csv.Error as error:
        raise InputError(f"{name}, line {skipped + last + 1}: a quote is out of place ({error}).") from None
