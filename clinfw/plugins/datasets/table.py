from pathlib import Path
from typing import Any, Literal

import attrs

from clinfw import Dataset, Source
from clinfw.core.contracts.sources import Join, Stack


@attrs.frozen(kw_only=True, eq=False)
class TableFile(Dataset):
    """Your own table: CSV, Excel, Parquet, SAS, SPSS or Stata; from Python, a polars or pandas frame."""

    name = "table"
    path: Path | None = None
    data: Any = attrs.field(default=None, repr=False)
    sheet: str | None = None
    encoding: str | None = None
    codes: tuple[str, ...] = ()
    stack: tuple[Stack, ...] = ()
    stack_ids: Literal["shared", "separate"] | None = None
    file_column: str | None = None
    join: tuple[Join, ...] = ()
    id: str | None = None  # the same key that names the patient

    def __attrs_post_init__(self) -> None:
        if (self.path is None) == (self.data is None):
            raise ValueError('give the table once, as in path = "cohort.csv".')
        if self.join and not self.id:
            raise ValueError("a `join` needs `id`, the patient's column, so that a patient's rows stay together.")
        if not self.stack and (self.stack_ids or self.file_column):
            raise ValueError('`stack_ids` and `file_column` need the further files, as in stack = ["2021.csv"].')

    def load(self, landmark: str) -> Source:
        from clinfw.core.reading.joining import join
        from clinfw.core.reading.reader import from_frame, read_table
        from clinfw.core.reading.stacking import stack

        if self.join:  # the outcome may be in a joined file, but the column to join on is in this one
            landmark = self.join[0].on or str(self.id)
        if self.path is None:
            source = Source(frame=from_frame(self.data), title="a data frame")
        else:
            source = read_table(self.path, landmark, self.sheet, self.codes, encoding=self.encoding)
        if self.stack:
            source = stack(source, self.stack, landmark, self.id, self.stack_ids, self.file_column)
        for how in self.join:
            source = join(source, how, str(self.id))
        return source
