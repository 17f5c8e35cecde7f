"""Reads a spec, and reports all its mistakes at once."""

import os
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import attrs

from clinfw.core.contracts.data import APPARENT, CORRECTED
from clinfw.core.contracts.learners import Calibrator
from clinfw.core.contracts.metric import Metric
from clinfw.core.contracts.outcome import Kind
from clinfw.core.contracts.outputs import Analysis, Report
from clinfw.core.contracts.sources import Dataset, Join, Stack, Validation
from clinfw.core.errors import InputError, suggest
from clinfw.core.parsing.params import fields
from clinfw.core.parsing.pipeline_parser import PipelineParser
from clinfw.core.parsing.plugin_parser import Table
from clinfw.core.pipeline import RAW
from clinfw.core.reading.limits import MAX_ENTRIES
from clinfw.core.reading.spelling import level_key
from clinfw.core.reading.text import read_text
from clinfw.core.registry import Registry
from clinfw.core.spec import (
    DATED,
    DataSpec,
    External,
    ExternalOptions,
    Intervals,
    Options,
    OutcomeSpec,
    Roles,
    Rule,
    Spec,
)

SpecLike = str | os.PathLike[str] | Table

METRICS = (
    *("auc", "harrell_c", "uno_c", "brier", "scaled_brier", "integrated_brier", "log_loss"),
    *("calibration_intercept", "calibration_slope", "oe_ratio"),
    *("ici", "coverage", "coverage_events", "coverage_non_events", "set_size", "interval_width"),
)
AT_THRESHOLDS = ("sensitivity", "specificity", "ppv", "npv", "accuracy", "net_benefit")
ANALYSES = (
    "main_result",
    *("audit", "performance", "cohort", "characteristics", "missing_data", "exploration"),
    *("roc", "risk_groups", "calibration", "calibration_statistics"),
    *("decision_curve", "comparison", "subgroup_gaps", "subgroup_curves", "sites", "periods", "case_mix"),
    *("updating", "sample_size", "development", "equations", "selection_frequency"),
    *("training", "errors", "methods", "model_card", "tripod_ai", "probast_ai", "clear"),
)
SECTIONS = (
    *("dataset", "feature_sets", "outcome", "validation", "external", "tuning", "preprocess", "transforms"),
    *("models", "calibrators", "metrics", "intervals", "analyses", "report"),
)
PASTED = "\u2018\u2019\u201c\u201d\u201e\xa0"
RESERVED_SETS = ("cv", "test", "final", "training", "held out", APPARENT, CORRECTED)


def parse_spec(spec: SpecLike, registry: Registry, data: Any = None) -> Spec:
    """Read a TOML file or a dict. `data` is a frame that stands in for the file of [dataset]."""
    if isinstance(spec, Mapping):
        name, folder, table = "The spec", Path.cwd(), spec
    elif not isinstance(spec, str | os.PathLike):
        raise InputError(f"The spec must be a TOML file's path or a dict, not a {type(spec).__name__}.")
    else:
        path = Path(spec).expanduser()
        name, folder, table = path.name, path.absolute().parent, read_toml(path)
    parser = _Parser(folder, registry=registry)
    parsed = parser.spec(table, name, data)
    if parser.problems:
        raise InputError(*parser.problems, source=name)
    return parsed if isinstance(spec, Mapping) else attrs.evolve(parsed, path=folder / name)


def read_toml(path: Path) -> Table:
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        hint = " Write paths with / or in 'single quotes'." if "\\" in text else ""
        hint += (
            " It holds curly quotes or no-break spaces, as pasted text does. Type plain ones."
            if {*text} & {*PASTED}
            else ""
        )
        raise InputError(f"{path.name} is not valid TOML: {error}.{hint}") from None


def _overridden(outcome: Table, own: Table) -> Table:
    """Follow-up is given by `time` or by dates, so the one replaces the other."""
    dates = {"start", "end", "event_date", "unit"}
    replaced = dates if "time" in own else {"time"} if dates & own.keys() else set()
    return {**{key: value for key, value in outcome.items() if key not in replaced}, **own}


@attrs.define
class _Parser(PipelineParser):
    def spec(self, top: Table, name: str, data: Any) -> Spec:
        parts: dict[str, Any] = {"options": self.build(Options, top, "", SECTIONS)}
        dataset, outcome = (self.table(top.get(key), key) for key in ("dataset", "outcome"))
        dataset = {"use": "table", **dataset, **({} if data is None else {"path": None, "data": data})}
        parts["data"] = self.data(name, dataset, outcome, "dataset", "outcome")
        parts["external"] = self.externals(top, dataset, parts["data"]) if parts["data"] else ()
        sets = self.convert(top.get("feature_sets", {}), dict[str, tuple[str, ...]], "feature_sets") or {}
        if len(sets) * max(len(self.tables(top.get("models"), "models")), 1) > MAX_ENTRIES:
            self.fail("feature_sets", f"with the models, they make over {MAX_ENTRIES:,} pipelines, which is the limit.")
            sets = {}
        self.kind = parts["data"].outcome.kind if parts["data"] else None
        kinds = {self.kind, *(external.data.outcome.kind for external in parts["external"])}
        metrics = self.defaults(Metric, METRICS, kinds)
        for threshold in parts["options"].thresholds if parts["options"] else ():
            for use in AT_THRESHOLDS:
                metrics[f"{use}_{threshold:g}"] = self.plugin(
                    Metric, {"use": use, "threshold": threshold}, "thresholds"
                )
        for label, metric in self.labelled(Metric, top, "metrics").items():
            if metric and label in METRICS and label != metric.name:
                self.fail("metrics", f'the label "{label}" belongs to another metric.')
            metrics[label] = metric
        calibrators = self.labelled(Calibrator, top, "calibrators")
        if RAW in calibrators:
            self.fail("calibrators", f'the label "{RAW}" is kept for the raw risks.')
        analyses = self.analyses(top, parts["options"].skip if parts["options"] else (), kinds)
        everything = {"all": parts["data"].roles.features if parts["data"] else ()}
        baseline = parts["options"] is None or parts["options"].baseline
        parts |= {
            "validation": self.single(Validation, top, "validation", "nested_cv"),
            "pipelines": self.pipelines(top, sets or everything, metrics, baseline),
            "intervals": self.build(Intervals, self.table(top.get("intervals"), "intervals"), "intervals"),
            "report": self.single(Report, top, "report", "html"),
            "analyses": tuple(analyses.values()),
            "calibrators": calibrators,
            "metrics": metrics,
        }
        return Spec(name=name, feature_sets=sets, **parts)

    def analyses(self, top: Table, skip: Collection[str], kinds: Collection[Kind | None]) -> dict[str, Any]:
        # By name, so that the report's order owes nothing to the spec's.
        own = dict(
            sorted(self.labelled(Analysis, top, "analyses").items(), key=lambda one: one[1].name if one[1] else "")
        )
        for name in skip:
            if name == "audit":
                self.fail("skip", "the audit is always reported.")
            elif name not in ANALYSES:
                others = [other for other in ANALYSES if other != "audit"]
                self.fail("skip", f'"{name}" is not a default analysis. {suggest(name, others, len(others))}')
            elif name in own:
                self.fail("skip", f'"{name}" is also under [[analyses]]. Remove one of the two.')
        return self.defaults(Analysis, [name for name in ANALYSES if name not in skip], kinds) | own

    def data(self, name: str, table: Table, outcome: Table, table_path: str, outcome_path: str) -> DataSpec | None:
        # Built here, so that paths are relative to the spec, and each mistake has its place.
        lists = {"include": Rule} | ({"join": Join, "stack": Stack} if table["use"] == "table" else {})
        built = {
            key: self.entries(cls, table[key], f"{table_path}.{key}") for key, cls in lists.items() if key in table
        }
        table = {**table, **built}
        if "event_date" in outcome and not outcome.keys() & {"column", "event"}:
            outcome = {"column": outcome["event_date"], "event": DATED, **outcome}
        dataset = self.plugin(Dataset, table, table_path, fields(Roles))
        defaults = dataset.defaults() if dataset else {}
        own = defaults.get("outcome", {})
        if outcome.get("column", own.get("column")) == own.get("column"):
            outcome = _overridden(own, outcome)
        if dataset is None and table["use"] != "table":
            return None  # it might have supplied the rest
        given = {**defaults.get("dataset", {}), **table}
        roles = self.build(Roles, given, table_path, list(given))
        read = self.build(OutcomeSpec, outcome, outcome_path)
        return DataSpec(name=name, dataset=dataset, roles=roles, outcome=read) if dataset and roles and read else None

    def externals(self, top: Table, dataset: Table, main: DataSpec) -> tuple[External, ...]:
        """Each entry is [dataset] and [outcome] with some keys changed."""
        externals, labels = [], list(RESERVED_SETS)
        for table, path in self.tables(top.get("external"), "external"):
            options = self.build(ExternalOptions, table, path, list(table))
            labels.append(self.label({"label": options.label}, path, labels) if options else path)
            outcome = {key: value for key, value in table.items() if key in fields(OutcomeSpec)}
            own = {
                key: value for key, value in table.items() if key not in outcome and key not in fields(ExternalOptions)
            }
            inherited = attrs.asdict(main.outcome)
            if outcome.get("time") == "":  # its outcome is binary
                outcome = {"horizon": None, "competing": (), "early_censored": "weight", **outcome, "time": None}
            if "event_date" in outcome and "column" not in outcome and main.outcome.column == main.outcome.event_date:
                outcome["column"] = outcome["event_date"]
            if "event" in outcome:
                # The other levels were named for the first table's coding, which a new `event` replaces.
                inherited |= {"non_event": (), "competing": ()}
                if main.outcome.competing and "competing" not in outcome:
                    self.fail(f"{path}.competing", "missing. A new `event` needs it too; write [] if there are none.")
                placed = [outcome[key] for key in ("event", "non_event", "competing") if key in outcome]
                placed = [
                    level_key(v) for given in placed for v in (given if isinstance(given, list | tuple) else [given])
                ]
                inherited["drop_levels"] = [v for v in main.outcome.drop_levels if level_key(v) not in placed]
            for key in (key for key in ("missing", "recode") if isinstance(own.get(key), Mapping)):
                own[key] = {**getattr(main.roles, key), **own[key]}
            use = own.get("use", "table" if own.keys() & {"path", "data"} else dataset["use"])
            files = ("path", "data", "sheet", "encoding", "join", "stack", "stack_ids", "file_column")
            base = {key: value for key, value in dataset.items() if use == dataset["use"] and key not in files}
            roles = attrs.asdict(main.roles) | {"decimal": None, "date_format": None}  # each file has its own notation
            data = self.data(path, base | roles | own | {"use": use}, _overridden(inherited, outcome), path, path)
            if options and options.shared_ids and "separate" in (dataset.get("stack_ids"), own.get("stack_ids")):
                self.fail(f"{path}.shared_ids", 'with stack_ids = "separate", an id does not name one patient.')
            if options and data:
                externals.append(External(**attrs.asdict(options), data=data, own_horizon="horizon" in outcome))
        return tuple(externals)
