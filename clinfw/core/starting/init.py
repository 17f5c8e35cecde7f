"""Reads a table and writes a spec for it."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from clinfw.core.audit.proxies import Proxy, find_proxies
from clinfw.core.cohort import Cohort
from clinfw.core.contracts.sources import Source
from clinfw.core.errors import InputError
from clinfw.core.parsing.spec_parser import parse_spec
from clinfw.core.reading.loading import find_roles, read_cohort
from clinfw.core.reading.outcomes import outcome_levels, read_times
from clinfw.core.reading.reader import read_table
from clinfw.core.reading.recoding import as_labelled, keyer, prepare
from clinfw.core.reading.roles import ColumnFinder
from clinfw.core.reading.spelling import level_key
from clinfw.core.registry import Registry
from clinfw.core.spec import Level, Roles
from clinfw.core.starting.draft import PLACES, Draft, toml, unplaced
from clinfw.core.starting.survey import survey_table

Several = Level | Sequence[Level]
Ask = Callable[[Mapping[Level, int]], Mapping[str, Sequence[Level]]]
MOST_TRIED = 6  # of the outcome's levels, when the event is not known


def init(
    file: str | os.PathLike[str],
    *,
    outcome: str,
    event: Several = (),
    time: str | None = None,
    horizon: float | None = None,
    competing: Several = (),
    non_event: Several = (),
    drop_levels: Several = (),
    id: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    out: str | os.PathLike[str] = "spec.toml",
    ask: Ask | None = None,
) -> Draft:
    """Write a commented spec for a table. It never replaces a file.

    The event is never guessed. Without `event`, `ask` is given the unplaced levels with their counts, and returns
    levels by key, as in {"event": ["dead"]}. Failing that, the spec has the choices commented out.
    """
    path, out = Path(file).expanduser(), Path(out).expanduser()
    if os.path.lexists(out):
        raise InputError(f"{out} exists, and is never overwritten. Remove it, or give another name with --out.")
    source = read_table(path, outcome, sheet, encoding=encoding)
    _check_columns(source, {"--outcome": outcome, "--time": time, "--id": id})
    table: dict[str, Any] = {"column": outcome}
    placed = [[one] if isinstance(one, Level) else one for one in (event, non_event, competing, drop_levels)]
    levels = _levels(source, outcome, [level_key(value) for given in placed for value in given])
    for key, given in zip(PLACES, placed, strict=True):
        if values := _as_spelt(given, levels, source, outcome, key):
            table[key] = values
    timing = _timing(source, time, horizon, "competing" in table)
    if ask and "event" not in table:
        for key, answers in ask({level: levels[level] for level in unplaced(levels, table)}).items():
            table[key] = [*table.get(key, ()), *answers]
    # The path is followed from the spec's folder, through any links.
    where = (
        path if path.is_absolute() else Path(os.path.relpath(path.parent.resolve(), out.parent.resolve()), path.name)
    )
    keys = {"path": where.as_posix(), "sheet": sheet, "encoding": encoding}
    draft = Draft(
        path=out,
        file={key: value for key, value in keys.items() if value},
        columns=source.frame.columns,
        survey=survey_table(source, {outcome, time or outcome}, id),
        outcome=table | timing,
        levels=levels,
    )
    _leave_out_leaks(draft, source)
    _write(draft)
    return draft


def _check_columns(source: Source, options: Mapping[str, str | None]) -> None:
    finder, given = ColumnFinder(source.frame.columns), {key: name for key, name in options.items() if name is not None}
    for option, name in given.items():
        finder.one(name, option)
    if len({*given.values()}) < len(given):
        finder.problems.append("--outcome, --time and --id must be different columns.")
    if finder.problems:
        raise InputError(*finder.problems)


def _levels(source: Source, name: str, placed: Sequence[str]) -> dict[Level, int]:
    codes, names = outcome_levels(source.frame[name], prepare(source, Roles(features=()))[1], placed)
    if len(names) < 2:
        raise InputError(f'--outcome: "{name}" needs two different values, and has {len(names)}. A blank is missing.')
    typed = [int(level) if re.fullmatch(r"0|-?[1-9][0-9]{0,14}", level) else level for level in names]
    return dict(zip(typed, np.bincount(codes[codes >= 0]).tolist(), strict=True))


def _as_spelt(given: Sequence[Level], levels: Mapping[Level, int], source: Source, name: str, key: str) -> list[Level]:
    same = keyer(map(str, levels))
    known = {same(level): level for level in levels}
    values = as_labelled(given, source, name)
    if absent := [value for value in values if same(value) not in known]:
        held = ", ".join(f"{toml(level)} ({rows:,})" for level, rows in levels.items())
        raise InputError(f'--{key.replace("_", "-")}: no row has the value {toml(absent[0])}. "{name}" holds {held}.')
    return list(dict.fromkeys(known[same(value)] for value in values))


def _timing(source: Source, time: str | None, horizon: float | None, competing: bool) -> dict[str, Any]:
    if time is None:
        if horizon is not None or competing:
            raise InputError("--horizon and --competing need --time, the column of follow-up.")
        return {}
    if horizon is None:
        times = read_times(source.frame[time], prepare(source, Roles(features=()))[1])
        span = np.quantile(times[~np.isnan(times)], [0, 0.5, 1]) if not np.isnan(times).all() else None
        seen = "" if span is None else f' "{time}" runs from {span[0]:g} to {span[2]:g}, with a median of {span[1]:g}.'
        raise InputError(f"--time needs --horizon, the time by which to predict the event, in the same unit.{seen}")
    return {"time": time, "horizon": int(horizon) if float(horizon).is_integer() else horizon}


def _leave_out_leaks(draft: Draft, source: Source) -> None:
    """Reading the cohort also shows that the spec is sound."""
    _need_features(draft)
    found = find_proxies(_cohort(draft, source, draft.outcome)) if draft.complete else _for_any_event(draft, source)
    draft.survey.leave_out({name: f"probably a leak: it {one.what}" for name, one in found.items() if one.major})
    draft.survey.doubts += [f"Check {toml(name)}: it {one.what}." for name, one in found.items() if not one.major]
    _need_features(draft)


def _need_features(draft: Draft) -> None:
    if not draft.survey.features:
        reasons = [
            f"  {toml(names[0])}{' and others' * (len(names) > 1)}: {why}." for why, names in draft.left_out.items()
        ]
        raise InputError("No column is left to predict from.", *reasons[:10])


def _for_any_event(draft: Draft, source: Source) -> dict[str, Proxy]:
    """The columns that would give the outcome away, with each level in turn as the event."""
    free = sorted(unplaced(draft.levels, draft.outcome), key=lambda level: -draft.levels[level])
    found: dict[str, Proxy] = {}
    errors = []
    for level in free[:MOST_TRIED]:
        rest = [*draft.outcome.get("non_event", ()), *(other for other in free if other != level)]
        try:
            proxies = find_proxies(_cohort(draft, source, {**draft.outcome, "event": level, "non_event": rest}))
        except InputError as error:  # perhaps only the wrong choice fails, with no such event by the horizon
            errors.append(error)
            continue
        for name, one in proxies.items():
            if name not in found or one.major > found[name].major:
                found[name] = one._replace(what=f"{one.what}, if the event is {toml(level)}")
    if len(errors) == len(free[:MOST_TRIED]):
        raise errors[0] if errors else InputError("--event: no level is left to be the event.")
    return found


def _cohort(draft: Draft, source: Source, outcome: Mapping[str, Any]) -> Cohort:
    found = draft.survey
    dataset = {"path": draft.file["path"], "features": ["*"], "missing": found.missing, **found.id}
    data = parse_spec({"dataset": dataset, "outcome": outcome}, Registry.installed()).data
    chosen = {data.roles.features: found.features}
    try:
        return read_cohort(data, source, find_roles(data, source), chosen, found.categorical, for_fitting=True)
    except InputError as error:  # there is no spec yet, so its keys are named as the options that set them
        keys = "|".join(PLACES)
        options = (re.sub(f"`({keys})`", lambda key: f"--{key[1].replace('_', '-')}", one) for one in error.problems)
        raise InputError(*options) from None


def _write(draft: Draft) -> None:
    content = draft.text.encode()
    try:
        draft.path.parent.mkdir(parents=True, exist_ok=True)
        with draft.path.open("xb") as file:
            file.write(content)
    except OSError as error:
        raise InputError(f"{draft.path} could not be written: {error.strerror}.") from None
