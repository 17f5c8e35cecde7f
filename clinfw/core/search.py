"""Searches propose candidates in rounds, and are told their losses."""

import itertools
import logging
import threading
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from clinfw.core.contracts.ensemble import Ensemble
from clinfw.core.errors import InputError
from clinfw.core.pipeline import MAX_CANDIDATES, Candidate, Domain, Pipeline, Range, Step

# Optuna proposes this many candidates at a time, so that they can be fitted as one batch.
OPTUNA_ROUND = 5

Search = Generator[list[Candidate], Sequence[float], None]

_verbosity_lock = threading.Lock()


@attrs.frozen(eq=False)
class Space:
    """The candidates of a pipeline. The default searches see the size of the cohort, and nothing in it."""

    pipeline: Pipeline
    rows: int
    columns: int
    quick: bool

    def search(self, seed: int) -> Search:
        tuning = self.pipeline.tuning
        if self.listed is not None:
            yield self.listed
        elif tuning.search == "random":
            rng = np.random.default_rng(seed)
            drawn: dict[tuple[str, ...], Candidate] = {}
            for _ in range(50 * tuning.trials):
                candidate = self._draw(lambda _, domain: _pick(domain, rng.random()))
                drawn[candidate.keys] = candidate
                if len(drawn) == tuning.trials:
                    break
            yield list(drawn.values())
        else:
            yield from self._optuna(seed)

    def members(self) -> Iterator["Space"]:
        """Of an ensemble: the members that it wants for a cohort of this size."""
        ensemble = self.pipeline.learner
        for member in self.pipeline.members:
            assert isinstance(ensemble, Ensemble)
            if (values := ensemble.settings(member.model, self.rows, self.columns)) is not None:
                *transforms, last = member.steps
                model = Step(self._configure(last, values), (*last.fixed, *values), last.tune)
                yield attrs.evolve(self, pipeline=attrs.evolve(member, steps=(*transforms, model)))

    def size(self) -> int:
        return self.pipeline.tuning.trials if self.listed is None else len(self.listed)

    listed: list[Candidate] | None = attrs.field(init=False)

    @listed.default
    def _list(self) -> list[Candidate] | None:
        """Every candidate, if all are to be tried."""
        if self.quick:
            return [self._draw(lambda _, domain: _pick(domain, 0.5))]
        steps, tuning = self.pipeline.steps, self.pipeline.tuning
        sampled = tuning.search != "grid"
        if sampled and any(isinstance(domain, Range) for step in steps for domain in step.tune.values()):
            return None
        most = tuning.trials if sampled else MAX_CANDIDATES
        options = [list(itertools.islice(self._grid(step), most + 1)) for step in steps]
        grid = list(itertools.islice(itertools.product(*options), most + 1))
        if len(grid) <= most:
            return [self.candidate(values) for values in grid]
        if sampled:
            return None
        raise InputError(
            f'The grid of "{self.pipeline.model}" has more than {MAX_CANDIDATES:,} settings. '
            'List fewer values, or set search = "random" or "optuna".'
        )

    def _defaults(self, step: Step, tuned: Mapping[str, Any]) -> dict[str, Domain]:
        # One parameter's default search may depend on another's value, as the penalty does on `l1_ratio`.
        search = self._configure(step, tuned).default_search(self.rows, self.columns)
        return {name: values for name, values in search.items() if name not in (*step.fixed, *tuned)}

    def _configure(self, step: Step, values: Mapping[str, Any]) -> Any:
        try:
            return attrs.evolve(step.plugin, **values) if values else step.plugin
        except (ValueError, TypeError) as error:
            raise InputError(f'"{self.pipeline.model}" cannot take {dict(values)}: {error}') from None

    def _grid(self, step: Step) -> Iterator[dict[str, Any]]:
        for tuned in _product(step.tune):
            for rest in _product(self._defaults(step, tuned)):
                yield tuned | rest

    def candidate(self, values: Sequence[Mapping[str, Any]]) -> Candidate:
        return Candidate(tuple(map(self._configure, self.pipeline.steps, values)), tuple(values))

    def _draw(self, choose: Callable[[str, Domain], Any]) -> Candidate:
        values = []
        for i, step in enumerate(self.pipeline.steps):
            tuned = {name: choose(f"{i}.{name}", domain) for name, domain in step.tune.items()}
            rest = {name: choose(f"{i}.{name}", domain) for name, domain in self._defaults(step, tuned).items()}
            values.append(tuned | rest)
        return self.candidate(values)

    def _optuna(self, seed: int) -> Search:
        study = _new_optuna_study(seed)

        def draw(trial: Any) -> Candidate:
            return self._draw(lambda name, domain: _pick(domain, trial.suggest_float(name, 0, 1)))

        for left in range(self.pipeline.tuning.trials, 0, -OPTUNA_ROUND):
            trials = [study.ask() for _ in range(min(left, OPTUNA_ROUND))]
            losses = yield [draw(trial) for trial in trials]
            for trial, loss in zip(trials, losses, strict=True):
                study.tell(trial, loss)


def _new_optuna_study(seed: int) -> Any:
    """Made without Optuna's announcement, of which there would be one a split."""
    import optuna

    logger = logging.getLogger("optuna")
    with _verbosity_lock:
        level = logger.level
        logger.setLevel(logging.WARNING)
        try:
            return optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed, constant_liar=True))
        finally:
            logger.setLevel(level)


def _pick(domain: Domain, share: float) -> Any:
    """The value that lies `share` of the way through a range or a list."""
    if isinstance(domain, Range):
        return domain.at(share)
    return domain[min(int(share * len(domain)), len(domain) - 1)]


def _product(domains: Mapping[str, Domain]) -> Iterator[dict[str, Any]]:
    lists = [domain.grid() if isinstance(domain, Range) else domain for domain in domains.values()]
    return (dict(zip(domains, values, strict=True)) for values in itertools.product(*lists))
