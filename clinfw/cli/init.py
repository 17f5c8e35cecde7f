import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

import clinfw
from clinfw.cli.check import print_plan
from clinfw.cli.evaluate import Encoding, Several
from clinfw.core.errors import count, listing

MOST_REASONS = 12


def init(
    file: Annotated[Path, typer.Argument(help="A table: CSV, Excel, Parquet, SAS, SPSS or Stata.", show_default=False)],
    outcome: Annotated[str, Option(help="The outcome's column.")],
    event: Annotated[
        Several, Option(help="The value that means the event. It is never guessed. Can be repeated.")
    ] = None,
    time: Annotated[str | None, Option(help="The column of follow-up, for a time-to-event outcome.")] = None,
    horizon: Annotated[float | None, Option(help="The time by which to predict the event, in that unit.")] = None,
    competing: Annotated[Several, Option(help="A value that means a competing event. Can be repeated.")] = None,
    non_event: Annotated[Several, Option(help="A value that means no event, if there are several.")] = None,
    drop_levels: Annotated[Several, Option(help="A value of the outcome whose rows are left out.")] = None,
    id: Annotated[str | None, Option(help="The patient's column.  [default: one that looks like it]")] = None,
    sheet: Annotated[str | None, Option(help="The workbook's sheet, if several have the outcome.")] = None,
    encoding: Encoding = None,
    out: Annotated[Path, Option(help="The spec to write. It must not exist.")] = Path("spec.toml"),
) -> None:
    """Read a table, and write a spec to start from."""
    draft = clinfw.init(
        file,
        outcome=outcome,
        event=event or (),
        time=time,
        horizon=horizon,
        competing=competing or (),
        non_event=non_event or (),
        drop_levels=drop_levels or (),
        id=id,
        sheet=sheet,
        encoding=encoding,
        out=out,
        ask=(lambda levels: _ask(outcome, levels, time is not None))
        if sys.stdin.isatty() and sys.stdout.isatty()
        else None,
    )
    _print_draft(draft)
    command = f"clinfw run {shlex.quote(str(out))}"
    if draft.complete:
        print_plan(clinfw.check(out))
        print(f"Next        Read {out}, and remove any feature that is known only later. Then: {command}")
    else:
        print(f"Levels      {_counts(draft.levels)}")
        print(f"Next        Choose the event in {out}: remove the # before its `event` line. Then: {command}")


def _counts(levels: Mapping[Any, int]) -> str:
    return ", ".join(f'"{level}" ({count(rows, "row")})' for level, rows in levels.items())


def _ask(name: str, levels: Mapping[Any, int], timed: bool) -> dict[str, list[Any]]:
    print(f'"{name}" holds {_counts(levels)}.')
    if len(levels) <= 2:
        spelt = {str(level): level for level in levels}
        answer = _choose("Which value means the event? (Enter to decide later)", list(spelt))
        return {"event": [spelt[answer]]} if answer else {}
    keys = {"event": "event", "censored" if timed else "none": "non_event", "drop": "drop_levels"}
    keys |= {"competing": "competing"} if timed else {}
    placed: dict[str, list[Any]] = {}
    for level in levels:
        if not (answer := _choose(f'What is "{level}": {", ".join(keys)}? (Enter to decide later)', list(keys))):
            return {}
        placed.setdefault(keys[answer], []).append(level)
    return placed


def _choose(question: str, choices: Sequence[str]) -> str:
    while (answer := typer.prompt(question, default="", show_default=False).strip()) and answer not in choices:
        print(f"Type one of {listing(choices)}.")
    return answer


def _print_draft(draft: "clinfw.Draft") -> None:
    found = draft.survey
    print(f"Wrote       {draft.path}, with {count(len(found.features), 'feature')}.")
    patient = (
        f'{"The start of " * ("id_pattern" in found.id)}"{found.id["id"]}".' if found.id else "No id: each row is one."
    )
    print(f"Patient     {patient}{' Each blank id is taken for a different one.' * ('blank_ids' in found.id)}")
    for reason, names in list(draft.left_out.items())[:MOST_REASONS]:
        print(f"Left out    {listing(names, 5)}: {reason}.")
    if len(draft.left_out) > MOST_REASONS:
        print("Left out    The spec lists more.")
    if missing := found.kept(found.missing):
        print(
            f"Missing     Codes such as {listing(found.missing[missing[0]])} are read as missing in {listing(missing)}."
        )
    if maybe := found.kept(found.maybe_missing):
        codes = list(dict.fromkeys(code for name in maybe for code in found.maybe_missing[name]))
        print(f"Missing?    Kept as values, though they may mean missing: {listing(codes)}. See the spec.")
    if sure := found.kept(found.categorical):
        print(f"Codes       Read as categories: {listing(sure)}.")
    if maybe := found.kept(found.maybe_categorical):
        print(f"Codes?      Read as numbers, though they have few values: {listing(maybe)}.")
