import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

import clinfw
from clinfw.cli.evaluate import Encoding


def compare(
    file: Annotated[
        Path, typer.Argument(help="A table with a row for each pipeline in each fold.", show_default=False)
    ],
    score: Annotated[str, Option(help="The score's column.")],
    factor: Annotated[list[str], Option(help="A column that says which pipeline. Give one or two.")],
    fold: Annotated[str, Option(help="The fold's column. A label must mean the same patients for every pipeline.")],
    out: Annotated[Path, Option(help="The folder for the results.")],
    repeat: Annotated[str | None, Option(help="The repeat's column, if cross-validation was repeated.")] = None,
    folds_per_repeat: Annotated[
        int | None, Option(help="The k of k-fold cross-validation.  [default: counted with --repeat, else 5 at most]")
    ] = None,
    inference: Annotated[
        str, Option(help='"corrected" allows for folds that share training patients; "classical" is as in emmeans.')
    ] = "corrected",
    decimal: Annotated[str | None, Option(help='"." or ",", where the file does not show which.')] = None,
    sheet: Annotated[str | None, Option(help="The workbook's sheet, if several have the score.")] = None,
    encoding: Encoding = None,
) -> None:
    """Compare pipelines by a mixed model of their scores in each fold."""
    method: Any = inference  # `compare` checks it
    result = clinfw.compare(
        file,
        score=score,
        factor=factor,
        fold=fold,
        out=out,
        repeat=repeat,
        folds_per_repeat=folds_per_repeat,
        inference=method,
        decimal=decimal,
        sheet=sheet,
        encoding=encoding,
    )
    for note in result.notes:
        print(f"Note        {note}")
    if inference == "corrected":
        print("Method      Corrected for overlapping folds. To compare with emmeans, use the classical_ columns.")
    else:
        print("Warning     Classical tests find far too many differences between cross-validated pipelines.")
    for test in result.tables["f_tests"].iter_rows(named=True):
        figures = "F({df_numerator:.1f}, {df_denominator:.1f}) = {f:.2f}, p = {p_value:.2g}"
        parts = [None if test["f"] is None else figures.format(**test), test["note"]]
        print(f"Test        {test['term']}: {'; '.join(filter(None, parts))}")
    print(f"Report      {out / 'report.html'}", flush=True)
    for failure in result.failures:
        print(failure, file=sys.stderr)
    raise typer.Exit(1 if result.failures else 0)
