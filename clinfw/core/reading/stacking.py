"""Puts the rows of further tables below the main one's, with columns matched by name."""

from collections import Counter
from collections.abc import Mapping, Sequence

import attrs
import numpy as np
import polars as pl

from clinfw.core.cohort import Stage
from clinfw.core.contracts.sources import Source, Stack
from clinfw.core.errors import InputError, listing
from clinfw.core.reading.columns import as_text
from clinfw.core.reading.ids import refuse_rounded
from clinfw.core.reading.limits import check_shape
from clinfw.core.reading.numbers import number_text
from clinfw.core.reading.origins import Joined, Part, renamed
from clinfw.core.reading.reader import read_table


def stack(
    main: Source, below: Sequence[Stack], landmark: str, id: str | None, ids: str | None, file_column: str | None
) -> Source:
    """`ids` says whether an id in two files is one patient. `file_column` is added, to name each row's file."""
    sources = [main, *(_read(how, landmark) for how in below)]
    titles = _titles(sources, below)
    tables = [{column.name: column for column in source.frame} for source in sources]
    for table in tables:
        if id in table:
            refuse_rounded(table[id])  # now, because stacking may turn it to text
    sizes = [len(source.frame) for source in sources]
    names = _names(tables, file_column)
    check_shape("The stack", sum(sizes), len(names))
    columns = [_stacked(name, [table.get(name) for table in tables], sizes) for name in names]
    if file_column:
        columns.append(pl.Series(file_column, titles, pl.Enum(titles)).gather(np.arange(len(sizes)).repeat(sizes)))
    rows, flow, parts = np.arange(sum(sizes)), list[Stage](), []
    for source, title, table, how in zip(sources, titles, tables, [None, *below], strict=True):
        start, size = flow[-1].rows if flow else 0, len(source.frame)
        flow.append(Stage(f"With the {size:,} rows of {title}" if how else f"Rows in {title}", 0, start + size))
        own = np.where((rows >= start) & (rows < start + size), rows - start, -1)
        lacks = frozenset(j for j, name in enumerate(names) if name not in table)
        parts.append(Part(title, range(len(columns)), own, source.separator, how, lacks))
    return attrs.evolve(
        main,
        frame=pl.DataFrame(columns),
        title=f"{main.title} and {titles[1] if len(below) == 1 else f'{len(below):,} more files'}",
        reserved=(file_column,) if file_column else (),
        notes=tuple(note for source in sources for note in source.notes),
        labels=_agreed_labels(sources),
        joined=Joined(rows, tuple(flow), tuple(parts), stack_ids=ids),
    )


def _read(how: Stack, landmark: str) -> Source:
    theirs = {ours: name for name, ours in how.rename.items()}
    source = read_table(how.path, theirs.get(landmark, landmark), how.sheet, how.codes, encoding=how.encoding)
    return renamed(source, how.rename)


def _titles(sources: Sequence[Source], below: Sequence[Stack]) -> list[str]:
    """A different title for each file, though files in different folders may share a name."""
    titles = [source.title for source in sources]
    for i, how in enumerate(below, 1):
        if any(sources[i].frame.equals(earlier.frame) for earlier in sources[:i]):
            raise InputError(f"dataset.stack: {titles[i]} is the same table as one before it.")
        if titles[i] in titles[:i]:
            titles[i] = f"{how.path.parent.name}/{titles[i]}"
        titles[i] += f" ({i + 1})" if titles[i] in titles[:i] else ""
    return titles


def _names(tables: Sequence[Mapping[str, pl.Series]], file_column: str | None) -> list[str]:
    times = Counter(name for table in tables for name in table)
    if file_column in times:
        raise InputError(f'dataset.file_column: the files already have a column "{file_column}". Choose another name.')
    spellings: dict[str, list[str]] = {}
    for name in (name for name in times if times[name] < len(tables)):
        spellings.setdefault("".join(filter(str.isalnum, name.casefold())), []).append(name)
    for alike in spellings.values():
        if len(alike) > 1 and not any(table.keys() >= {*alike} for table in tables):
            raise InputError(
                f"dataset.stack: the files spell one column as {listing(alike)}. "
                f'Give a file a `rename`, as in rename = {{ "{alike[1]}" = "{alike[0]}" }}.'
            )
    return list(times)


def _stacked(name: str, parts: Sequence[pl.Series | None], sizes: Sequence[int]) -> pl.Series:
    """One column. Where the files store it differently, it becomes text."""
    kinds = {part.dtype for part in parts if part is not None}
    kind = kinds.pop() if len(kinds) == 1 else pl.String
    own = (
        pl.Series(name, dtype=kind).extend_constant(None, size) if part is None else part
        for part, size in zip(parts, sizes, strict=True)
    )
    return pl.concat([part if part.dtype == kind else _text(part) for part in own])


def _text(column: pl.Series) -> pl.Series:
    numeric = column.dtype.is_numeric() or column.dtype == pl.Boolean
    return number_text(column.cast(pl.Int8) if column.dtype == pl.Boolean else column) if numeric else as_text(column)


def _agreed_labels(sources: Sequence[Source]) -> dict[str, Mapping[str, str]]:
    """A spec may name a level by its code only where that means the same in every file."""
    return {name: own for name, own in sources[0].labels.items() if all(one.labels.get(name) == own for one in sources)}
