from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import clinfw

Several = list[str] | None
Encoding = Annotated[str | None, Option(help='Of a file that is not in UTF-8 or Windows-1252, as "cp1251".')]


def evaluate(
    file: Annotated[Path, typer.Argument(help="A table with an outcome and predicted risks.", show_default=False)],
    outcome: Annotated[str, Option(help="The outcome's column.")],
    event: Annotated[list[str], Option(help="The value that means the event. Can be repeated.")],
    risk: Annotated[list[str], Option(help="A column of risks from 0 to 1. Each one given is a model.")],
    out: Annotated[Path, Option(help="The run folder.")],
    time: Annotated[str | None, Option(help="The column of follow-up, for a time-to-event outcome.")] = None,
    horizon: Annotated[float | None, Option(help="The time by which the risks predict the event.")] = None,
    competing: Annotated[Several, Option(help="A value that means a competing event. Can be repeated.")] = None,
    id: Annotated[str | None, Option(help="The patient's column, if a patient can have several rows.")] = None,
    subgroup: Annotated[Several, Option(help="A column to report by. Can be repeated.")] = None,
    site: Annotated[str | None, Option(help="The site's column, for results by site, and pooled.")] = None,
    threshold: Annotated[list[float] | None, Option(help="A risk at which to act. Can be repeated.")] = None,
    rule: Annotated[str | None, Option(help="A screening rule to compare with: a 0/1 column or a guideline.")] = None,
    metric: Annotated[Several, Option(help="A metric to add to the default ones. Can be repeated.")] = None,
    non_event: Annotated[Several, Option(help="A value that means no event, if there are several.")] = None,
    drop_levels: Annotated[Several, Option(help="A value of the outcome whose rows are left out.")] = None,
    blank_ids: Annotated[str, Option(help='"separate" takes each blank id for a different patient.')] = "error",
    decimal: Annotated[str | None, Option(help='"." or ",", where the file does not show which.')] = None,
    sheet: Annotated[str | None, Option(help="The workbook's sheet, if several have the outcome.")] = None,
    encoding: Encoding = None,
    jobs: Annotated[int | None, Option(min=1, help="Tasks at a time.  [default: the number of cores]")] = None,
) -> None:
    """Validate risks that were made elsewhere."""
    from clinfw.cli.terminal import Terminal

    with Terminal() as terminal:
        result = clinfw.evaluate(
            file,
            outcome=outcome,
            event=event,
            risk=risk,
            out=out,
            time=time,
            horizon=horizon,
            competing=competing or (),
            id=id,
            subgroup=subgroup or (),
            site=site,
            non_event=non_event or (),
            drop_levels=drop_levels or (),
            thresholds=threshold or (),
            rule=rule,
            metrics=metric or (),
            spec={"dataset": {"blank_ids": blank_ids, "decimal": decimal, "sheet": sheet, "encoding": encoding}},
            jobs=jobs,
            progress=terminal,
        )
    terminal.finish(result)
