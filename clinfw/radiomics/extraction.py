"""A whole extraction, from the list of cases to the feature table."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import polars as pl

from clinfw.core.errors import InputError, count, listing, suggest
from clinfw.radiomics.cases import Case, read_cases, refuse
from clinfw.radiomics.engine import Engine
from clinfw.radiomics.output import Output
from clinfw.radiomics.processes import Workers
from clinfw.radiomics.task import FORMAT_VERSION, Done, do_case
from clinfw.radiomics.with_mirp import Mirp
from clinfw.radiomics.with_pyradiomics import Pyradiomics

ENGINES: dict[str, type[Engine]] = {engine.name: engine for engine in (Mirp, Pyradiomics)}
SAME_SIZE = 1.05  # voxel sizes within this ratio count as one
NO_TABLE = "No case succeeded, so no table was written."

PathLike = str | os.PathLike[str]


@attrs.frozen(eq=False, kw_only=True)
class Extraction:
    table: pl.DataFrame = attrs.field(repr=False)  # a row for each case that succeeded, in the order given
    features: Sequence[str] = attrs.field(repr=False)
    failures: Mapping[str, str]  # the cause, by id
    reused: int
    notes: Sequence[str]
    settings: Mapping[str, Any]
    record: Path | None  # None if no case succeeded, when nothing is written


def extract(
    cases: PathLike,
    out: PathLike,
    *,
    engine: str | type[Engine] = "mirp",
    settings: PathLike | None = None,
    modality: str | None = None,
    spacing: float | None = None,
    jobs: int | None = None,
    progress: Callable[[int, int, str, str | None], None] | None = None,
) -> Extraction:
    """Compute radiomics features for a table of ids, images and masks, and write them to `out`.

    `settings` is a TOML file of MIRP's keywords, or a parameter file of pyradiomics. Without it, `modality` ("ct",
    "mr" or "pet") and `spacing` choose the defaults. `progress` hears of each case: how many are done, how many there
    are, its id, and why it failed if it did. A case that fails is listed in the result's `failures`. An unusable image
    or mask raises `InputError`, but only once the other cases are in the table.
    """
    from joblib import cpu_count

    if jobs is not None and jobs < 1:
        raise InputError(f"jobs: expected a whole number of at least 1, got {jobs}.")
    if isinstance(engine, str) and engine not in ENGINES:
        raise InputError(f'engine: none is called "{engine}". {suggest(engine, ENGINES)}')
    path, output = Path(cases).expanduser(), Output(Path(out).expanduser())
    listed, carried = read_cases(path)
    kind = ENGINES[engine] if isinstance(engine, str) else engine
    configure = partial(kind.configured, None if settings is None else Path(settings).expanduser(), modality, spacing)

    finished: dict[str, Done] = {}
    with closing(Workers()) as workers:
        chosen = configure() if settings is None else workers.call(configure)  # only a file needs the library
        output.claim()
        work = partial(do_case, engine=chosen, cache=output.cache.absolute())
        for case, done in workers.each_done(work, listed, jobs or cpu_count()):
            finished[case.id] = done
            if progress:
                progress(len(finished), len(listed), case.id, done.failure)

    result = _write({case: finished[case.id] for case in listed}, carried, chosen, output)
    if any(done.bad_input for done in finished.values()):
        kept = f"{output.table} holds the other {count(len(result.table), 'case')}." if result.record else NO_TABLE
        refuse([f'case "{id}": {failure}' for id, failure in result.failures.items()], path.name, kept)
    return result


def _write(results: Mapping[Case, Done], carried: pl.DataFrame, engine: Engine, output: Output) -> Extraction:
    # A failed case gets no row, because a row of blanks would be imputed and scored.
    sound = [done for done in results.values() if done.failure is None]
    names = list(dict.fromkeys(name for done in sound for name in done.features))
    if clashes := [name for name in names if name in carried.columns]:
        raise InputError(f"The cases have columns with the names of features: {listing(clashes)}. Rename those.")
    features = [pl.Series(name, [done.features.get(name) for done in sound], pl.Float64) for name in names]
    table = carried.filter(pl.Series([done.failure is None for done in results.values()])).hstack(features)
    notes = list(_notes(sound, features, engine)) if sound else []
    if sound:
        cases = [_entry(case, done) for case, done in results.items()]
        record = {"format_version": FORMAT_VERSION, **engine.identity(), "notes": notes, "features": names}
        output.write(table, record | {"cases": cases})
    return Extraction(
        table=table,
        features=names,
        failures={case.id: done.failure for case, done in results.items() if done.failure is not None},
        reused=sum(done.reused for done in sound),
        notes=notes,
        settings=engine.settings,
        record=output.record if sound else None,
    )


def _entry(case: Case, done: Done) -> dict[str, Any]:
    about = {"sha256": done.hashes, "voxel_size": done.voxel_size, "warnings": done.warnings, "failure": done.failure}
    return {"id": case.id, "image": case.image.name, "mask": case.mask.name, "label": case.label, **about}


def _notes(sound: Sequence[Done], features: Sequence[pl.Series], engine: Engine) -> Iterator[str]:
    sizes = np.array([done.voxel_size for done in sound])
    if not engine.resamples and (sizes.max(axis=0) > SAME_SIZE * sizes.min(axis=0)).any():
        yield "Voxel sizes differ between cases and were not resampled, so texture features are not comparable."
    if blank := [column.name for column in features if column.has_nulls()]:
        yield f"Undefined in some cases, and left blank: {listing(blank, 3)}."
    for warning, cases in Counter(warning for done in sound for warning in done.warnings).most_common():
        yield f"{engine.name}, in {count(cases, 'case')}: {warning}"
