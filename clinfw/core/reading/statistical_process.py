"""A script that turns a SAS, SPSS or Stata file on its input into a line of JSON and an Arrow table.

It runs in a process of its own, because on a damaged file the library can end the process with no exception.
"""

import io
import json
import sys
from typing import Any

import polars as pl

UNDECODABLE = 3  # the exit status
BLOCK_CELLS = 25_000_000  # the library makes a Python object of each, so a large file is read a few columns at a time
READERS = {".sas7bdat": "sas7bdat", ".xpt": "xport", ".sav": "sav", ".zsav": "sav", ".dta": "dta"}
TYPES = {"string": pl.String, "float": pl.Float32, "double": pl.Float64}  # the rest are integers


def convert(raw: bytes, suffix: str, most_columns: int, most_cells: int, encoding: str) -> tuple[Any, pl.DataFrame]:
    """What the header says, and the table. Dates stay numbers. A table that is too large comes back empty."""
    import pyreadstat

    def read(**options: Any) -> Any:
        reader = getattr(pyreadstat, f"read_{READERS[suffix]}")
        options |= {"output_format": "dict", "disable_datetime_conversion": True, "encoding": encoding or None}
        return reader(io.BytesIO(raw), **options)

    header = read(metadataonly=True)[1]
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
        "encoding": encoding,
        "stated_encoding": header.file_encoding,
        "formats": header.original_variable_types,
        "labels": {name: list(labels.items()) for name, labels in header.variable_value_labels.items()},
    }
    return about, pl.DataFrame(columns)


def main(suffix: str, most_columns: str, most_cells: str, *encodings: str) -> None:
    """The first of `encodings` that fits is used. An empty one stands for what the file states."""
    raw = sys.stdin.buffer.read()
    for encoding in encodings:
        try:
            about, table = convert(raw, suffix, int(most_columns), int(most_cells), encoding)
        except Exception as error:
            if isinstance(error, UnicodeDecodeError) or "encoding" in str(error) or "character set" in str(error):
                continue
            sys.exit(str(error))
        sys.stdout.buffer.write(json.dumps(about).encode() + b"\n")
        sys.stdout.buffer.flush()  # polars may write past the buffer
        table.write_ipc_stream(sys.stdout.buffer)
        return
    sys.exit(UNDECODABLE)


if __name__ == "__main__":
    main(*sys.argv[1:])
