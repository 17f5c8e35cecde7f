"""A spec and its data, checked and split. Nothing has been fitted."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from clinfw.core.audit.data import data_findings
from clinfw.core.audit.finding import Finding
from clinfw.core.audit.parameters import count_parameters
from clinfw.core.cohort import Cohort
from clinfw.core.contracts.data import Split
from clinfw.core.contracts.learners import Transform
from clinfw.core.contracts.outputs import Need
from clinfw.core.contracts.plugin import Plugin
from clinfw.core.develop import Developer
from clinfw.core.engine import Developed, Engine
from clinfw.core.errors import InputError
from clinfw.core.libraries import import_libraries
from clinfw.core.parsing.spec_parser import SpecLike, parse_spec
from clinfw.core.pipeline import Pipeline
from clinfw.core.reading.external import load_external
from clinfw.core.reading.loading import load_cohort
from clinfw.core.registry import Registry
from clinfw.core.search import Space
from clinfw.core.spec import Spec
from clinfw.core.splits import draw_splits
from clinfw.core.workers import worker_pool
from clinfw.stats.device import find_gpu, on_device


@attrs.frozen(eq=False, kw_only=True)
class Plan:
    spec: Spec
    cohort: Cohort
    external: Mapping[str, Cohort] = attrs.Factory(dict)
    splits: Sequence[Split] = ()  # none where the risks were made elsewhere
    quick: bool = False
    developers: Sequence[Developer] = attrs.field(init=False)

    @developers.default
    def _developers(self) -> list[Developer]:
        keep = {need for analysis in self.spec.analyses for need in analysis.needs}
        # Choosing among pipelines needs each one's inner loss, even if it has nothing to tune.
        compared = len(self.spec.pipelines) > 1 and not self.quick
        developers = (self.developer(pipeline, self.cohort, keep) for pipeline in self.spec.pipelines)
        return [attrs.evolve(one, compared=compared, external=self.external) for one in developers]

    def __attrs_post_init__(self) -> None:
        for analysis in self.spec.analyses:
            try:
                analysis.check(self)
            except InputError as error:
                raise InputError(*error.problems, source=f'The analysis "{analysis.name}"') from None

    def developer(self, pipeline: Pipeline, cohort: Cohort, keep: Iterable[Need] = ()) -> Developer:
        space = Space(pipeline, len(cohort), len(cohort.feature_columns[pipeline.features]), self.quick)
        seed, calibrators = self.spec.options.seed, self.spec.calibrators
        return Developer(space=space, cohort=cohort, calibrators=calibrators, seed=seed, keep=set(keep))

    @property
    def fits(self) -> int:
        """Of the validation, and of the analyses, whose splits are taken to cost what the final one does."""
        analyses, total = self.spec.analyses, 0
        refits = sum(analysis.refits() for analysis in analyses)
        for developer in self.developers:
            runs = 1 + sum(analysis.revalidations(self, developer.space.pipeline) for analysis in analyses)
            total += sum(developer.fit_count(split) * (runs + refits * split.final) for split in self.splits)
        return total

    @property
    def design(self) -> str:
        if not self.splits:
            return "The risks were made elsewhere. If these patients helped to make them, all figures are optimistic."
        if all(pipeline.fixed for pipeline in self.spec.pipelines):
            return (
                f'No model was fitted to these data. The design "{self.spec.validation.name}" only sets which rows are '
                "scored, and which serve any calibrator, threshold or choice of model."
            )
        return self.spec.validation.describe(self.splits, self.cohort)

    @property
    def synthetic(self) -> bool:
        """Whether any of its cohorts is."""
        return any(cohort.synthetic for cohort in (self.cohort, *self.external.values()))

    @property
    def device(self) -> str:
        with on_device(self.spec.options.device):
            devices = {leaf.learner.device() for one in self.spec.pipelines for leaf in one.leaves}
        return ", ".join(sorted(devices)) or "cpu"

    @property
    def saving_notes(self) -> list[str]:
        """What will not be saved, and what will be patient data once it is."""
        notes = [
            f'The calibrator "{k}" cannot be saved.' for k, one in self.spec.calibrators.items() if not one.savable
        ]
        for pipeline in self.spec.pipelines:
            plugins = pipeline.plugins
            if unsavable := [plugin.name for plugin in plugins if not plugin.savable]:
                notes.append(f'"{pipeline.model}" will be validated but not saved, because "{unsavable[0]}" cannot be.')
            elif holding := [one.name for one in (*plugins, *self.spec.calibrators.values()) if one.holds_rows]:
                notes.append(f'The saved "{pipeline.model}" will hold patient data, as "{holding[0]}" does.')
        return list(dict.fromkeys(notes))

    @property
    def final(self) -> Split:
        return next(split for split in self.splits if split.final)

    @cached_property
    def parameters(self) -> dict[Pipeline, int]:
        """Each pipeline's candidate parameters."""
        return count_parameters(self.developers, self.final)

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        """What the audit finds in the data."""
        return data_findings(self)

    def workers(self, jobs: int | None) -> AbstractContextManager[Executor]:
        """A pool of threads, for which all that the spec's plugins need has been imported."""
        spec = self.spec
        parts: list[Pipeline | Plugin] = [*spec.pipelines, *spec.calibrators.values(), *spec.metrics.values()]
        parts += spec.analyses
        import_libraries(module for part in parts for module in part.imports())
        return worker_pool(jobs, self.cohort.features.values.nbytes)

    def fit(self, jobs: int | None = None) -> list[Developed]:
        """Develop every pipeline on every split, with no metrics or report."""
        with on_device(self.spec.options.device), self.workers(jobs) as pool:
            return Engine(pool).develop(self.developers, self.splits)


def check(spec: SpecLike, *, data: Any = None, quick: bool = False, plugins: Iterable[type[Plugin]] = ()) -> Plan:
    """Read and check a spec and its data, and draw the splits. Raises `InputError` for bad input."""
    parsed = parse_spec(spec, Registry.installed(plugins), data)
    if parsed.options.device == "gpu" and find_gpu() is None:
        raise InputError('device: JAX finds no GPU here. Install the extra `gpu`, or set device = "auto".')
    cohort = load_cohort(parsed)
    for step in (step for pipeline in parsed.pipelines for leaf in pipeline.leaves for step in leaf.steps):
        if isinstance(step.plugin, Transform) and step.plugin.overrides("check"):
            step.plugin.check(cohort.problem(cohort.features, np.arange(len(cohort)), None, 0))
    external = {one.label: load_external(one, cohort, parsed.data) for one in parsed.external}
    _check_models(parsed, cohort, external)
    splits = draw_splits(parsed.validation, cohort, parsed.options.seed, quick)
    return Plan(spec=parsed, cohort=cohort, external=external, splits=splits, quick=quick)


def _check_models(spec: Spec, cohort: Cohort, external: Mapping[str, Cohort]) -> None:
    cohorts = {"": cohort, **{f' in "{label}"': other for label, other in external.items()}}
    for leaf in (leaf for pipeline in spec.pipelines for leaf in pipeline.leaves if leaf.learner.overrides("check")):
        for where, one in cohorts.items():
            try:
                leaf.learner.check(one.features_for(leaf.features), cohort.outcome.horizon)
            except InputError as error:
                raise InputError(*error.problems, source=f'The model "{leaf.model}"{where}') from None
