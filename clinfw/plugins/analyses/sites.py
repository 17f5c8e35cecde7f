from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import attrs
import numpy as np

from clinfw import ANY_OUTCOME, Analysis, Figure, Metric, Section, Table
from clinfw.core.pipeline import RAW
from clinfw.plugins.analyses.panels import GUIDE, selected_first
from clinfw.plugins.analyses.tables import Row, both_forms, estimate_rows
from clinfw.plugins.metrics import AUC, CalibrationSlope, OERatio
from clinfw.stats import meta
from clinfw.stats.arrays import expit, logit

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

    from clinfw import Study
    from clinfw.core.estimates import Measured
    from clinfw.core.scored import Scored

MOST_PLOTTED = 6  # forest plots


class Link(NamedTuple):
    """A metric, and the scale on which it is pooled."""

    metric: Metric
    title: str
    forward: Callable[[Any], Any]
    backward: Callable[[Any], Any]
    spread: Callable[[float], float]  # the derivative of `backward`, at the metric's value


Poolable = dict[str, tuple[float, float] | None]  # a site's estimates and standard errors, by metric

LINKS = {
    "auc": Link(AUC(), "AUC", logit, expit, lambda value: value * (1 - value)),
    "oe_ratio": Link(OERatio(), "Observed / expected", np.log, np.exp, lambda value: value),
    "calibration_slope": Link(CalibrationSlope(), "Calibration slope", np.asarray, np.asarray, lambda value: 1),
}


@attrs.frozen(kw_only=True)
class Sites(Analysis):
    """Results at each site, pooled by random effects (logit AUC, log O/E, slope), with forest plots."""

    name = "sites"
    outcomes = ANY_OUTCOME

    def run(self, study: "Study") -> Section | None:
        from clinfw.core.summary import set_in_words

        sets = [s for s in study.plotted if s.set != "apparent" and s.cohort.site and len(_sites(s)) > 1]
        if not sets:
            return None
        finished = list(study.executor.map(partial(_by_site, study), sets))
        # Pooling imports scipy.optimize, so it waits for the workers.
        results = [(rows, _pooled(scored, measured)) for scored, (rows, measured) in zip(sets, finished, strict=True)]
        raw = [(scored, result) for scored, result in zip(sets, results, strict=True) if scored.calibrator == RAW]
        raw.sort(key=lambda pair: selected_first(pair[0]))
        figures = [
            Figure(
                f"forest_{i + 1}" if len(raw) > 1 else "forest",
                f"{study.name(scored.model, scored.feature_set)} ({set_in_words(scored.set)}) at each site, with 95% "
                "intervals. The diamond is the pooled mean, and the line through it the 95% prediction "
                "interval for a new site.",
                partial(_draw_forest, *result),
            )
            for i, (scored, result) in enumerate(raw[:MOST_PLOTTED])
        ]
        pooled = [row for _, part in results for row in part]
        shown = [
            {key: row[key] for key in (*sets[0].key, "metric", "estimate")}
            | {"interval for": title, "low": row[f"{prefix}low"], "high": row[f"{prefix}high"]}
            for title, prefix in (("the mean", ""), ("a new site", "prediction_"))
            for row in pooled
        ]
        text = (
            "Sites are pooled by random effects (REML, Hartung-Knapp). The interval for a new site is the one to go "
            "by when the model is taken elsewhere. A site is left out of a pool if its value or error is undefined."
        )
        by_site = both_forms(study, "sites", "Results at each site", [row for part, _ in results for row in part])
        return Section(
            "Sites",
            [
                text,
                *both_forms(study, "sites_pooled", "Pooled over sites", shown)[:1],
                Table("sites_pooled", "Pooled over sites; tau2 is on the pooling scale", pooled, "file"),
                *figures,
                attrs.evolve(by_site[0], shown="folded"),
                by_site[1],
            ],
        )


def _sites(scored: "Scored") -> dict[str, Any]:
    codes, names = scored.cohort.groups[str(scored.cohort.site)]
    return {names[code]: codes == code for code in np.unique(codes[scored.repeats[0].rows])}


def _by_site(study: "Study", scored: "Scored") -> tuple[list[Row], list[Poolable]]:
    from clinfw.core.evaluation import measure

    rows, measured, metrics = [], [], {name: link.metric for name, link in LINKS.items()}
    for site, members in _sites(scored).items():
        event = scored.sample(scored.repeats[0], members).outcome.event
        # Only variances are pooled, so the deviations, which are as long as the cohort, need not be kept.
        found = measure(scored, metrics, study.plan.spec, members)
        rows += estimate_rows(scored.key | {"site": site, "n": len(event), "events": int(event.sum())}, found)
        measured.append({name: _on_pooling_scale(LINKS[name], one) for name, one in found.items()})
    return rows, measured


def _pooled(scored: "Scored", measured: list[Poolable]) -> list[Row]:
    pooled = []
    for name, link in LINKS.items():
        if len(usable := [pair for site in measured if (pair := site[name])]) > 1:
            fit = meta.pool(*np.array(usable).T)
            ends = dict(zip(fit._fields[:5], link.backward(np.array(fit[:5])).tolist(), strict=True))
            pooled.append(scored.key | {"metric": name, "sites": len(usable)} | ends | {"tau2": fit.tau2, "i2": fit.i2})
    return pooled


def _on_pooling_scale(link: Link, measured: "Measured") -> tuple[float, float] | None:
    value = measured.value
    if value is None or not (measured.variance > 1e-20 and link.spread(value) > 0):
        return None
    return float(link.forward(value)), measured.variance**0.5 / link.spread(value)


def _draw_forest(rows: list[Row], pooled: list[Row], figure: "Canvas") -> None:
    sites = [f"{row['site'][:18]} ({row['events']:,}/{row['n']:,})" for row in rows if row["metric"] == "auc"]
    height = min(1.2 + 0.22 * len(sites), 30)
    figure.set_size_inches(10.5, height)
    figure.subplots_adjust(0.2, 0.5 / height, 0.98, 1 - 0.25 / height, wspace=0.12)
    for i, (name, link) in enumerate(LINKS.items()):
        axes = figure.add_subplot(1, 3, i + 1)
        values = np.array(
            [[row[k] for k in ("estimate", "low", "high")] for row in rows if row["metric"] == name], float
        )
        places, last = np.arange(len(sites)), len(sites) + 0.3
        axes.hlines(places, values[:, 1], values[:, 2], color="C0", linewidth=1.2)
        axes.plot(values[:, 0], places, "s", color="C0", markersize=4)
        for row in (row for row in pooled if row["metric"] == name):
            axes.hlines(last, row["prediction_low"], row["prediction_high"], color="C1", linewidth=1.2)
            corners = [row[key] for key in ("low", "estimate", "high", "estimate")]
            axes.fill(corners, last + np.array([0, 0.4, 0, -0.4]), color="C1")
        if name != "auc":
            axes.axvline(1, **GUIDE)
        axes.set(xlabel=link.title, ylim=(last + 0.9, -0.7))
        axes.set_yticks(*(([*places, last], [*sites, "Pooled"]) if i == 0 else ([],)))
