"""What the logistic and Cox regressions have in common: the elastic net, solved along paths of penalties."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import attrs
import numpy as np

from clinfw import FitError, Problem, within
from clinfw.plugins.models.batching import in_groups
from clinfw.stats.arrays import Array
from clinfw.stats.device import accelerator, batch_scale
from clinfw.stats.regression import Regression, fit_paths

# Problems are solved together up to about this many cells, which a processor's cache can hold.
BATCH_CELLS = 2**19
SCREENED_CELLS = 2**22  # these are read only in part, and in single precision
GPU_CELLS = 2**22
SHRUNK = "the penalty shrinks the ratios towards 1, so the usual limits would not cover (penalty = 0 gives them)"
SEPARATED = "a feature separates the outcomes"


@attrs.frozen(kw_only=True, slots=False)
class Penalised:
    penalty: float = attrs.field(default=0.01, validator=within(0))
    l1_ratio: float = attrs.field(default=0.0, validator=within(0, 1))
    # "noise" multiplies the penalty by sqrt(v log(1 + features) / patients), where v is the variance of a feature's
    # gradient under no signal. One value then suits cohorts of any size, with no search.
    penalty_unit: Literal["absolute", "noise"] = "absolute"
    # What makes Newton's passes over the data. On a CPU, JAX takes longer to compile them than it saves.
    backend: Literal["auto", "jax", "numpy"] = "auto"

    def device(self) -> str:
        return "cpu" if self.backend == "numpy" else accelerator() or "cpu"

    def imports(self) -> tuple[str, ...]:
        return ("jax",) if self.backend == "jax" else ()  # on a GPU, finding the card has imported it

    def penalties(self, rows: int, columns: int, steepest: float, steps: int = 20) -> list[float]:
        """A default search. `steepest` is about the largest gradient that a standardised feature has at 0."""
        if self.penalty_unit == "noise":
            return [8.0, 4.0, 2.0, 1.0, 0.5, 0.25]
        top, bottom = float(max(columns, 10)), 0.05 / rows
        if self.l1_ratio > 0:
            top = min(top, steepest / self.l1_ratio)
            bottom = top * 0.02 if columns > rows else max(bottom, top * 1e-4)
        return [float(f"{value:.3g}") for value in np.geomspace(top, bottom, steps)]

    def unit(self, problem: Problem, variance: float) -> float:
        if self.penalty_unit == "absolute":
            return 1.0
        return float(np.sqrt(variance * np.log1p(problem.x.shape[1]) / problem.patient_weight))

    def regression(self, problem: Problem, penalties: Array) -> Regression:
        rate = np.average(problem.y, weights=problem.weights)
        return Regression(
            problem.x, problem.y, problem.weights, self.l1_ratio, penalties * self.unit(problem, rate * (1 - rate))
        )


class Path(NamedTuple):
    regression: Regression
    use_jax: bool
    job: int
    members: list[int]  # the candidate at each penalty


def solve(jobs: Sequence[tuple[Problem, dict[int, Any]]]) -> list[tuple[Path, Array]]:
    """Candidates that differ only in their penalty lie on one path, and start from each other's solutions.

    Each job has its candidates by number. Each path comes with its coefficients [members, 1 + features].
    """
    paths = []
    for j, (problem, candidates) in enumerate(jobs):
        groups: dict[Any, list[int]] = {}
        for i, c in sorted(candidates.items(), key=lambda pair: -pair[1].penalty):
            groups.setdefault((c.l1_ratio, c.penalty_unit, c.backend, getattr(c, "ties", None)), []).append(i)
        for members in groups.values():
            first = candidates[members[0]]
            regression = first.regression(problem, np.array([candidates[i].penalty for i in members], float))
            # A long path serves only tuning: the model that is reported is fitted again, at its one penalty.
            regression = regression._replace(rough=len(members) > 3)
            paths.append(Path(regression, first.backend == "jax" or first.device() != "cpu", j, members))

    def kind(path: Path) -> tuple[Any, ...]:
        one = path.regression
        return path.use_jax, one.l1_ratio, one.efron, one.screened, len(path.members), one.x.shape[1].bit_length()

    def size(path: Path) -> int:
        cells = SCREENED_CELLS if path.regression.screened else BATCH_CELLS
        return (GPU_CELLS * batch_scale() if path.use_jax and accelerator() else cells) // path.regression.cells

    solved = in_groups(lambda group: fit_paths([p.regression for p in group], group[0].use_jax), paths, kind, size)
    for path, (_, converged) in zip(paths, solved, strict=True):
        if not converged.all():
            penalty = path.regression.penalties[int(converged.argmin())]
            raise FitError(f"the regression did not converge at penalty {penalty:g}. Try a larger one.")
    return [(path, coef) for path, (coef, _) in zip(paths, solved, strict=True)]
