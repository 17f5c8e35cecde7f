"""A whole run, from the spec to the run folder."""

import os
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import attrs
import polars as pl

from clinfw.core.cluster import connect
from clinfw.core.contracts.outputs import Figure, Section, Table
from clinfw.core.contracts.plugin import Plugin
from clinfw.core.engine import Developed, Engine, Store
from clinfw.core.errors import InputError, cause, listing
from clinfw.core.estimates import FAILED
from clinfw.core.evaluation import SCHEMA, metric_rows
from clinfw.core.exporting import file_name
from clinfw.core.parsing.spec_parser import SpecLike
from clinfw.core.plan import Plan, check
from clinfw.core.result import Result
from clinfw.core.saved.final import final_models
from clinfw.core.scored import Scored, collect, prevalence_only
from clinfw.core.selection import select
from clinfw.core.storing import folder
from clinfw.core.storing.tasks import TaskStore
from clinfw.core.study import Study
from clinfw.stats.device import on_device


class Progress:
    """Hears how a run is going. This one does nothing."""

    def planned(self, plan: Plan) -> None:
        """The spec and the data are sound, and fitting is about to begin."""

    def advanced(self, splits: int) -> None:
        """A pipeline has been developed on this many more splits."""

    def evaluated(self, study: Study) -> None:
        """The metrics are known. The analyses and the report are to come."""


def run(
    spec: SpecLike,
    out: str | os.PathLike[str] | None = None,
    *,
    data: Any = None,
    jobs: int | None = None,
    quick: bool = False,
    plugins: Iterable[type[Plugin]] = (),
    progress: Progress | None = None,
    scheduler: str | None = None,
) -> Result:
    """Develop, validate and report the models of a spec, which is a TOML file's path or a dict.

    `out` is the run folder; without it nothing is written. `data` is a polars or pandas frame to use in
    place of `dataset.path`. `plugins` are classes to use beside the installed ones. `scheduler` is the address of a
    Dask scheduler, to whose workers the fits and the patients' data go.

    Bad input raises `InputError`. A pipeline that fails is listed in the result's `failures`, and the others go on.
    """
    clock = Clock()
    return execute(check(spec, data=data, quick=quick, plugins=plugins), out, jobs, progress, clock, (), scheduler)


def execute(
    plan: Plan,
    out: str | os.PathLike[str] | None,
    jobs: int | None,
    progress: Progress | None,
    clock: "Clock",
    given: Sequence[Scored] = (),
    scheduler: str | None = None,
) -> Result:
    """Carry out a plan. `given` are predictions made elsewhere, which are scored beside the plan's own."""
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs: expected a whole number of at least 1, got {jobs}.")
    progress, target = progress or Progress(), None if out is None else Path(out).expanduser()
    with ExitStack() as stack:
        stack.enter_context(on_device(plan.spec.options.device))
        cluster = None if scheduler is None else stack.enter_context(connect(scheduler))
        if target is not None:
            stack.enter_context(folder.held(target, plan))
        store = Store() if target is None else TaskStore(target / folder.TASKS)
        clock.lap("reading")
        _ = plan.findings  # now, so that no fault in the audit can lose the fits
        clock.lap("audit")
        progress.planned(plan)
        pool = stack.enter_context(plan.workers(jobs))
        engine = Engine(cluster or pool, store)
        developed = engine.develop(plan.developers, plan.splits, progress.advanced)
        clock.lap("fitting")
        study = _evaluate(plan, developed, given, pool, engine)
        clock.lap("metrics")
        progress.evaluated(study)
        _analyse(study, last=False)
        clock.lap("analyses")
        study.finals.update(final_models(study))
        clock.lap("saving")
        _analyse(study, last=True)
        clock.lap("writing up")
        result = Result(study=study, sections=study.ordered_sections, timings=clock.laps, folder=target)
        if target is not None:
            result = attrs.evolve(result, earlier_run=folder.write(target, plan, result.files()))
            store.prune()
    return result


def _evaluate(
    plan: Plan, developed: Sequence[Developed], given: Sequence[Scored], pool: Executor, engine: Engine
) -> Study:
    sound = [one for one in developed if not one.failure]
    selection = None if plan.quick else select(sound)
    pipelines = [*sound, *([selection.developed] if selection else [])]
    scored = [*given, *(one for pipeline in pipelines for one in collect(pipeline, plan.cohort, plan.external))]
    outcome = plan.cohort.outcome
    flat = prevalence_only(scored, next((outcome.take(split.train) for split in plan.splits if split.final), outcome))
    metrics, flat_metrics = (
        pl.concat([pl.DataFrame(schema=SCHEMA), *pool.map(lambda one: metric_rows(one, plan.spec), sets)])
        for sets in (scored, flat)
    )
    study = Study(
        plan=plan,
        developed=sound,
        selection=selection,
        scored=scored,
        metrics=metrics,
        flat=flat,
        flat_metrics=flat_metrics,
        failures=[],
        executor=pool,
        engine=engine,
    )
    for one in developed:
        name = study.name(one.pipeline.model, one.pipeline.feature_set)
        if one.failure:
            study.failures.append(f'The model "{name}" {FAILED}{one.failure}')
        for label, fault in one.failed_calibrators.items():
            study.failures.append(f'The calibrator "{label}" of "{name}" {FAILED}{fault}')
    broken = metrics.filter(pl.col("note").str.starts_with(FAILED), subgroup="all").select("metric", "note")
    study.failures.extend(f'The metric "{name}" {note}' for name, note in dict(broken.rows()).items())
    return study


def _analyse(study: Study, last: bool) -> None:
    """Run one turn of the analyses, whose sections join the study's."""
    for analysis in (one for one in study.plan.spec.analyses if one.runs_last == last):
        try:
            if (section := analysis.run(study)) is not None:
                _check_section(section, [earlier for _, earlier in study.sections])
                study.sections.append((analysis, attrs.evolve(section, part=analysis.part)))
        except Exception as error:  # the fits are done, and a plugin's fault must not lose them
            study.failures.append(f'The analysis "{analysis.name}" {FAILED}{cause(error)}')


def _check_section(section: Section, earlier: Sequence[Section]) -> None:
    if not (isinstance(section, Section) and all(isinstance(item, str | Table | Figure) for item in section.content)):
        raise TypeError("`run` must return a Section of strings, Tables and Figures, or None")
    if not all(isinstance(text, str) for text in section.texts.values()):
        raise TypeError("a Section's `texts` must be strings")
    files: Counter[tuple[type, str]] = Counter(
        (type(item), file_name(item.name).casefold())
        for one in (*earlier, section)
        for item in one.content
        if isinstance(item, Figure) or (isinstance(item, Table) and item.shown in ("both", "file"))
    )
    files.update((str, file_name(name).casefold()) for one in (*earlier, section) for name in one.texts)
    if twice := [name for (_, name), times in files.items() if times > 1]:
        raise ValueError(f"another table, text or figure is already called {listing(twice)}")


class Clock:
    def __init__(self) -> None:
        self.laps: dict[str, float] = {}
        self.start = time.perf_counter()

    def lap(self, name: str) -> None:
        self.laps[name] = time.perf_counter() - self.start - sum(self.laps.values())
