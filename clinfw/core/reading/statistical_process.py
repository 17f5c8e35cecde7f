"""A script that turns a SAS, SPSS or Stata file on its input into a line of JSON and an Arrow table.

It runs in a process of its own, because on a damaged file the library can end the process with no exception.
"""

import io
import json
import re
import sys
from contextlib import suppress
from typing import Any

import polars as pl

UNICODE_STATA = re.compile(rb"<stata_dta><header><release>(?!117)")
BLOCK_CELLS = 25_000_000  # the library makes a Python object of each, so a large file is read a few columns at a time
READERS = {".sas7bdat": "sas7bdat", ".xpt": "xport", ".sav": "sav", ".zsav": "sav", ".dta": "dta"}
TYPES = {"string": pl.String, "float": pl.Float32, "double": pl.Float64}  # the rest are integers


def convert(raw: bytes, suffix: str, most_columns: int, most_cells: int, as_bytes: bool) -> tuple[Any, pl.DataFrame]:
    """What the header says, and the table. Dates stay numbers. A table that is too large comes back empty.

    With `as_bytes`, each character of the text stands for a byte. The library's own decoding drops some in silence.
    """
    import pyreadstat

    def read(encoding: str | None = "ISO-8859-1" if as_bytes else None, **options: Any) -> Any:
        reader = getattr(pyreadstat, f"read_{READERS[suffix]}")
        options |= {"output_format": "dict", "disable_datetime_conversion": True, "encoding": encoding}
        return reader(io.BytesIO(raw), **options)

    header, stated = read(metadataonly=True)[1], None
    if suffix not in (".dta", ".xpt"):  # these have no place for it
        with suppress(UnicodeDecodeError, pyreadstat.ReadstatError):  # then it is not true
            stated = read(None, metadataonly=True)[1].file_encoding
    names, rows = header.column_names, header.number_rows
    if rows is None:  # a transport file does not say
        rows = len(read(usecols=names[:1], row_limit=most_cells // len(names) + 1)[0][names[0]])
    columns = []
    if len(names) <= most_columns and rows * len(names) <= most_cells:
        step = max(BLOCK_CELLS // max(rows, 1), 1)
        for start in range(0, len(names), step):
            block = read(usecols=names[start : start + step] if step < len(names) else None)[0]
            for name, values in block.items():
                columns.append(pl.Series(name, values, TYPES.get(header.readstat_variable_types[name], pl.Int32)))
    about = {
        "shape": [rows, len(names)],
        "as_bytes": as_bytes,
        "stated_encoding": stated,
        "formats": [header.original_variable_types[name] for name in names],
        "labels": [list(header.variable_value_labels.get(name, {}).items()) for name in names],
    }
    return about, pl.DataFrame(columns)


def main(suffix: str, most_columns: str, most_cells: str) -> None:
    raw = sys.stdin.buffer.read()
    # Stata's long strings always come as UTF-8, so the rest of a Unicode file must too, if it can.
    for as_bytes in (False, True) if UNICODE_STATA.match(raw) else (True,):
        try:
            about, table = convert(raw, suffix, int(most_columns), int(most_cells), as_bytes)
        except UnicodeDecodeError:
            continue
        except Exception as error:
            sys.exit(str(error))
        sys.stdout.buffer.write(json.dumps(about).encode() + b"\n")
        sys.stdout.buffer.flush()  # polars may write past the buffer
        table.write_ipc_stream(sys.stdout.buffer)
        return
    sys.exit("its long strings are not in UTF-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
