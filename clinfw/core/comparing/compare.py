"""Compares pipelines whose fold scores were made elsewhere."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast, get_args

import attrs
import polars as pl

from clinfw.core.comparing.fold_scores import read_scores
from clinfw.core.comparing.mixed_section import mixed_section
from clinfw.core.comparing.mixed_tables import Method
from clinfw.core.contracts.outputs import Report, Section
from clinfw.core.contracts.sources import Source
from clinfw.core.errors import InputError, suggest
from clinfw.core.page import Page, PageReport
from clinfw.core.reading.reader import from_frame, read_table
from clinfw.core.registry import Registry
from clinfw.core.result import filed_tables, table_files, with_record
from clinfw.core.storing import folder
from clinfw.core.versions import versions
from clinfw.stats.mixed import UnfittableError


@attrs.frozen(eq=False, kw_only=True)
class Compared:
    section: Section = attrs.field(repr=False)
    notes: Sequence[str]  # each judgement made in reading the scores
    failures: Sequence[str]
    folder: Path | None

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        return filed_tables([self.section])


def compare(
    data: Any,
    *,
    score: str,
    factor: str | Sequence[str],
    fold: str,
    out: str | os.PathLike[str] | None = None,
    repeat: str | None = None,
    folds_per_repeat: int | None = None,
    inference: Method = "corrected",
    decimal: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Compared:
    """Fit score ~ factor x factor + (1 | fold) to a file or frame with a row for each pipeline in each fold.

    `se`, `low`, `high` and the tests allow for folds that share training patients, which takes `repeat` or
    `folds_per_repeat`; without either, a repeat is assumed to have five folds. The columns named `classical_`
    match lmerTest and emmeans, and with `inference="classical"` all do. Bad input raises `InputError`.
    """
    if inference not in get_args(Method):
        raise InputError(f'inference: there is no method "{inference}". {suggest(str(inference), get_args(Method))}')
    if isinstance(data, str | os.PathLike):
        source = read_table(Path(data).expanduser(), score, sheet, encoding=encoding)
    else:
        source = Source(frame=from_frame(data), title="a data frame")
    factors = [factor] if isinstance(factor, str) else list(factor)
    scores = read_scores(source, score, factors, fold, repeat, folds_per_repeat, decimal)
    try:
        section = mixed_section(scores, "Mixed model", inference)
    except UnfittableError as error:
        raise InputError(f"The mixed model cannot be fitted: {error}.") from None
    page = Page(title=f"Comparison of {score} by {' and '.join(factors)}", facts=[("Data", source.title)])
    target = None if out is None else Path(out).expanduser()
    if target is not None:
        report = cast(PageReport, Registry.installed().get(Report, "html")())
        files = table_files(filed_tables([section])) | report.render_page(page, [section])
        owner = folder.Identity(f"compare {', '.join(factors)}", scores.fingerprint, score)
        settings = {"fold": fold, "repeat": repeat, "inference": inference, "overlap": scores.overlap}
        record = {"settings": settings, "versions": versions(), "failures": page.failures}
        with folder.held(target, owner):
            folder.write(target, owner, with_record(files, owner, record))
    return Compared(section=section, notes=scores.notes, failures=page.failures, folder=target)
