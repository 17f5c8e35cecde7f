"""The methods' sentences on how the risks were judged."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import attrs
import polars as pl

from clinfw.core.contracts.data import APPARENT, CORRECTED
from clinfw.core.errors import count
from clinfw.core.evaluation import POOLED_FOLDS, WITHIN_SITE
from clinfw.core.versions import library_versions, versions, versions_of
from clinfw.plugins.analyses.write_up.modelling import parts
from clinfw.plugins.analyses.write_up.wording import by_text, described, has_results, quoted, series, term, value_text

if TYPE_CHECKING:
    from clinfw import Study

# The analyses that only lay out what other paragraphs have described.
TOLD = (
    *("main_result", "audit", "performance", "cohort", "characteristics", "missing_data", "sample_size"),
    *("development", "training", "equations"),
)
TRAINING = " with training variance"


def validation(study: "Study") -> Iterator[str]:
    plan = study.plan
    if not plan.splits:
        yield "No model was fitted. The given risks were scored as they were."
        yield "If these patients helped to make those risks, the results are optimistic."
        return
    if not study.developed:
        yield "No model could be fitted, so none was validated."
        return
    sets = {split.set for split in plan.splits if len(split.test)}
    fixed = [part.name for part in parts(study) if part.fixed]
    if len(fixed) == len(parts(study)):
        own = (scored.repeats[0].rows for scored in study.scored if scored.set not in plan.external)
        yield (
            f"No model was fitted to these data. Risks were scored in {max(map(len, own), default=0):,} of the "
            f'{count(len(study.cohort), "row")}, as set out by the design "{plan.spec.validation.name}".'
        )
        return
    yield plan.design
    if sets - {APPARENT, CORRECTED}:
        yield "In each split, the tested patients' rows took no part in preprocessing or fitting."
    elif CORRECTED not in sets:
        yield "No patient of this cohort was held out, so any performance in it is apparent, and optimistic."
    if fixed:
        yield f"That does not concern {quoted(fixed)}, for which nothing was fitted."
    if study.undercorrected:
        yield "The patients left out of the resamples did much worse than some corrected estimates say."


def _terms(study: "Study", labels: pl.Series) -> list[str]:
    """In the spec's order. A measure at several thresholds is named once."""
    found = set(labels)
    return [
        described(metric, omit=["threshold"]) + words
        for label, metric in study.plan.spec.metrics.items()
        for suffix, words in ((WITHIN_SITE, " within sites"), ("", ""))
        if label + suffix in found
    ]


def measures(study: "Study") -> Iterator[str]:
    whole = study.metrics.filter(subgroup="all")
    known, metrics = whole.drop_nulls("estimate"), study.plan.spec.metrics
    if not known.is_empty():
        yield f"We measured {series(_terms(study, known['metric']))}."
    if undefined := _terms(study, whole.filter(~pl.col("metric").is_in(known["metric"].implode()))["metric"]):
        yield f"Some results could not be computed, for {series(undefined)}."
    labels = set(known["metric"])
    cuts = {attrs.asdict(metric).get("threshold") for label, metric in metrics.items() if label in labels}
    if shown := sorted(text for cut in cuts if (text := value_text(cut))):
        yield f"Measures at a threshold used {series(shown)}, and a risk at or above it was positive."
    if any(one.repeats[0].folds.any() for one in study.scored if not one.fixed):
        if whole["note"].str.contains(POOLED_FOLDS, literal=True).any():
            yield "For the whole cohort, the predictions of the folds were pooled."
        else:
            yield "For the whole cohort, measures of ranking were averaged over folds, and the others pooled the folds."
        if whole_set := [study.name(one.model, one.feature_set) for one in study.scored if one.fixed]:
            yield f"The raw risks of {quoted(whole_set)} did not depend on the folds, and were scored as one set."
    if any(len(one.repeats) > 1 for one in study.scored if one.set != CORRECTED):
        yield "Estimates were averaged over the repeats."
    if labels and any(scored.cohort.patient_count < len(scored.cohort) for scored in study.scored):
        yield "Estimates are over rows, and their intervals allow for the rows that share a patient."


def subgroups(study: "Study") -> Iterator[str]:
    if columns := [name for scored in study.scored for name in scored.cohort.subgroups]:
        yield f"Performance was also measured in each level of {quoted(columns)}."


def intervals(study: "Study") -> Iterator[str]:
    known = study.metrics.filter(subgroup="all").drop_nulls("method")
    texts = []
    for (name,), own in known.group_by("set", maintain_order=True):
        groups = own.group_by(pl.col("method").str.strip_suffix(TRAINING), maintain_order=True).agg("metric")
        ways = {_method(study, method): _terms(study, labels) for method, labels in groups.rows()}
        *few, most = sorted(ways, key=lambda way: len(ways[way]))
        clauses = [f"{way} for {series(ways[way])}" for way in few]
        overlap = any(words in ways[most] for way in few for words in ways[way])
        rest, varying = (series(ways[most]), ", as each estimate allowed") if overlap else ("the rest", "")
        texts.append((name, series([*clauses, f"{most} for {rest}"]) + varying if few else most))
    for text, names in (grouped := by_text(texts)).items():
        where = f" in {quoted(names)}" if len(grouped) > 1 else ""
        yield f"The 95% confidence intervals{where} came from {text}."
    if known["method"].str.ends_with(TRAINING).any():
        yield "Under cross-validation they were widened to allow for the variation between training sets."


def _method(study: "Study", name: str) -> str:
    return {
        "influence function": "influence functions",
        "patient bootstrap": f"{study.plan.spec.intervals.draws:,} bootstrap resamples of the patients",
        "spread of the bootstrap optimism": "the spread of the optimism over the resamples",
    }.get(name, f"the {name} method")


def further(study: "Study") -> Iterator[str]:
    done = [one for one, section in study.sections if has_results(section) and not one.runs_last]
    if words := [described(one) for one in done if one.name not in TOLD]:
        yield f"We also report {series(words)}."
    silent = (one for one in study.plan.spec.analyses if all(one is not ran for ran, _ in study.sections))
    if failed := [one for one in silent if any(f.startswith(f'The analysis "{one.name}" ') for f in study.failures)]:
        yield f"These were specified but failed: {series(term(one) for one in failed)}."


def software(study: "Study") -> Iterator[str]:
    found, spec = versions(), study.plan.spec
    plugins = [*(step for part in parts(study) for step in part.chosen.plugins), *spec.calibrators.values()]
    found |= versions_of(dict.fromkeys(package for plugin in plugins for package in plugin.packages()))
    others = (f"{name} {number}" for name, number in found.items() if name not in ("clinfw", "python"))
    yield (
        f"The analysis ran in clinfw {found['clinfw']} on Python {library_versions()['python']}, with the random seed "
        f"{spec.options.seed}. The installation included {series(others)}."
    )
    if any(not part.fixed for part in parts(study)):
        yield "Settings that are not stated were at their defaults, or are in the run's record."
