from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import clinfw
from clinfw.cli.evaluate import Encoding
from clinfw.core.errors import count

MOST_NOTES = 20


def predict(
    run: Annotated[Path, typer.Argument(help="A run folder, or a file from its models/.", show_default=False)],
    file: Annotated[Path, typer.Argument(help="A table of new patients.", show_default=False)],
    out: Annotated[Path, Option(help="The CSV file to write.")],
    model: Annotated[str | None, Option(help="Its name in the report.  [default: the one selected]")] = None,
    calibrator: Annotated[str | None, Option(help="Whose risks go in `risk`.  [default: none]")] = None,
    id: Annotated[str | None, Option(help="The id's column.  [default: as in the spec]")] = None,
    sheet: Annotated[str | None, Option(help="Of a workbook that has several.")] = None,
    encoding: Encoding = None,
    decimal: Annotated[
        str | None, Option(help='"." or ",", where the file does not show which.  [default: as in the spec]')
    ] = None,
    codes: Annotated[list[str] | None, Option(help="A column whose value labels are not wanted.")] = None,
) -> None:
    """Score new patients with a saved model."""
    loaded = clinfw.load_model(run, model, calibrator=calibrator)
    table, cautions, notes = clinfw.predict(
        loaded, file, out=out, id=id, sheet=sheet, encoding=encoding, decimal=decimal, codes=codes or ()
    )
    about = loaded.about
    raw = " Its risks are raw; see --calibrator." if loaded.pipeline.calibrators and loaded.calibrator == "none" else ""
    print(f"Model       {loaded.name}, developed on {about.developed_on}.{raw}")
    print(f"Outcome     {about.outcome}.")
    if about.synthetic:
        print("Warning     It was developed on synthetic data, so its risks say nothing of real patients.")
    lines = [f"{'Warning' if one.grave else 'Note':12}{one}" for one in sorted(cautions, key=lambda c: not c.grave)]
    lines += [f"Note        {note}" for note in notes]
    for line in lines[:MOST_NOTES]:
        print(line)
    if len(lines) > MOST_NOTES:
        print(f"            ... and {len(lines) - MOST_NOTES:,} more.")
    print(f"Risks       {out}: {count(len(table), 'row')}.")
