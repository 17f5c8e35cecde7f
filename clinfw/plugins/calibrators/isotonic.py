"""Calibrators that assume only that a higher risk means a higher rate."""

import attrs
import numpy as np

from clinfw import Calibrator, Outcome, Prediction, State
from clinfw.stats.arrays import Array


def _by_risk(outcome: Outcome, risk: Array, weights: Array) -> tuple[Array, Array, Array]:
    """The distinct risks, rising, with the total weight and the events at each."""
    risks, level = np.unique(risk, return_inverse=True)
    return risks, np.bincount(level, weights), np.bincount(level, weights * outcome.event)


@attrs.frozen(kw_only=True)
class Isotonic(Calibrator[State]):
    """Isotonic regression, with straight lines between its steps. It needs about 1,000 patients.

    Risks are kept 1 / (2 (n + 1)) from 0 and 1, because no n patients can show that an outcome is certain.
    """

    name = "isotonic"
    requires = ("scipy.optimize",)

    def fit(self, outcome: Outcome, risk: Array, weights: Array) -> State:
        from scipy.optimize import isotonic_regression

        risks, rows, events = _by_risk(outcome, risk, weights)
        steps, margin = isotonic_regression(events / rows, weights=rows), 0.5 / (weights.sum() + 1)
        corners = np.unique(np.r_[steps.blocks[:-1], steps.blocks[1:] - 1])
        return {"risks": risks[corners], "rates": np.clip(steps.x[corners], margin, 1 - margin)}

    def apply(self, fitted: State, risk: Array) -> Array:
        return np.interp(risk, fitted["risks"], fitted["rates"])


@attrs.frozen(kw_only=True)
class VennAbers(Calibrator[State]):
    """Gives each row an interval for its risk (Vovk, Petej and Fedorova, 2015).

    The limits are what isotonic regression would give if the row were added without the event, and with it.
    The risk is high / (1 - low + high).
    """

    name = "venn_abers"
    holds_rows = True

    def fit(self, outcome: Outcome, risk: Array, weights: Array) -> State:
        risks, rows, events = _by_risk(outcome, risk, weights)
        low = 1 - _with_an_event(rows[::-1], (rows - events)[::-1])[::-1]
        return {"risks": risks, "low": np.r_[0, low], "high": np.r_[_with_an_event(rows, events), 1]}

    def apply(self, fitted: State, risk: Array) -> Prediction:
        low = fitted["low"][np.searchsorted(fitted["risks"], risk, "right")]
        high = fitted["high"][np.searchsorted(fitted["risks"], risk, "left")]
        return Prediction(high / (1 - low + high), interval=np.column_stack([low, high]))


def _with_an_event(rows: Array, events: Array) -> Array:
    """At each distinct risk, the isotonic fit there once one more row, with the event, has joined it.

    An isotonic fit is the slope of the lower hull of the running totals. The new row moves every earlier
    point by (-1, -1), so one sweep finds each bridge from the moved points to the hull of the later ones.
    """
    Point = tuple[float, float]

    def slope(left: Point, right: Point) -> float:
        return (right[1] - left[1]) / (right[0] - left[0])

    points: list[Point] = list(zip(rows.cumsum().tolist(), events.cumsum().tolist(), strict=True))
    hull: list[Point] = []  # of the later points, with the leftmost last
    for point in points[::-1]:
        while len(hull) > 1 and slope(point, hull[-1]) >= slope(hull[-1], hull[-2]):
            hull.pop()
        hull.append(point)
    fits, best = [], -1.0
    for x, y in [(0.0, 0.0), *points[:-1]]:
        moved = x - 1, y - 1
        while len(hull) > 1 and (hull[-1][0] <= x or slope(moved, hull[-1]) >= slope(hull[-1], hull[-2])):
            hull.pop()
        best = max(best, slope(moved, hull[-1]))
        fits.append(best)
    return np.array(fits)
