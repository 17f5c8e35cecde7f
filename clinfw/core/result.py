"""The result of a run, and the files that it becomes."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs
import polars as pl

from clinfw.core.audit.finding import Finding, as_json
from clinfw.core.contracts.outputs import Figure, Section, Table
from clinfw.core.exporting import csv_bytes, file_name, parquet_bytes
from clinfw.core.saved.model import SavedModel
from clinfw.core.spec import plain
from clinfw.core.splits import split_table
from clinfw.core.storing.files import digest
from clinfw.core.storing.folder import RECORD, Identity, identity
from clinfw.core.study import Study
from clinfw.core.versions import RUN_FORMAT, versions

if TYPE_CHECKING:
    import matplotlib.figure

PREDICTION_SCHEMA = {
    **dict.fromkeys(("model", "calibrator", "feature_set", "set"), pl.String),
    **{"repeat": pl.Int32, "fold": pl.Int64, "row": pl.Int64, "id": pl.String, "risk": pl.Float64},
}


@attrs.frozen(eq=False, kw_only=True, repr=False)
class Result:
    study: Study
    sections: Sequence[Section]
    timings: Mapping[str, float]
    folder: Path | None
    earlier_run: Path | None = None  # where the run that was in the folder is kept, if this one lacks any of its models

    @property
    def metrics(self) -> pl.DataFrame:
        return self.study.metrics

    @property
    def failures(self) -> Sequence[str]:
        return self.study.failures

    @property
    def findings(self) -> Sequence[Finding]:
        return self.study.findings

    @property
    def predictions(self) -> pl.DataFrame:
        tables = [pl.DataFrame(schema=PREDICTION_SCHEMA), *(scored.table() for scored in self.study.plotted)]
        return pl.concat(tables, how="diagonal_relaxed")

    @property
    def splits(self) -> pl.DataFrame:
        return split_table(self.study.plan.splits, self.study.cohort)

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        return filed_tables(self.sections)

    @cached_property
    def figures(self) -> dict[str, "matplotlib.figure.Figure"]:
        """The report's figures, by the names of their files."""
        wanted = (item for section in self.sections for item in section.content if isinstance(item, Figure))
        return {item.name: self.study.plan.spec.report.figure(self.study, item) for item in wanted}

    @property
    def reused_fits(self) -> int:
        """Those that an earlier run had left in the folder."""
        return self.study.engine.store.reused

    @property
    def texts(self) -> dict[str, str]:
        return {name: text for section in self.sections for name, text in section.texts.items()}

    @property
    def models(self) -> dict[str, SavedModel]:
        """The final models, by their names in the report."""
        return {name: final.model for name, final in self.study.finals.items()}

    def __repr__(self) -> str:
        places = f"folder {self.folder}" + (f", the earlier run in {self.earlier_run}" if self.earlier_run else "")
        return f"<Result of {self.study.plan.spec.name}: {len(self.study.developed)} pipelines, {places}>"

    def _repr_html_(self) -> str | None:
        return self.study.plan.spec.report.preview(self.study, self.sections)

    def files(self) -> dict[str, bytes]:
        """Everything in the run folder, by path."""
        # Files are passed on one at a time, so each must say for itself that it is synthetic.
        label, manifest = {"synthetic": True} if self.study.plan.synthetic else {}, self.study.manifest
        files = {
            "metrics.csv": csv_bytes(self.metrics.with_columns(**label)),
            "audit.json": as_json(self.findings, **label).encode(),
            **({"manifest.json": json.dumps({**manifest, **label}, indent=1).encode()} if manifest else {}),
            "predictions.parquet": parquet_bytes(self.predictions.with_columns(**label)),
            **({"splits.parquet": parquet_bytes(self.splits.with_columns(**label))} if self.study.plan.splits else {}),
            **table_files({name: table.with_columns(**label) for name, table in self.tables.items()}),
            **{f"texts/{file_name(name)}.txt": text.encode() for name, text in self.texts.items()},
            **{self._model_files[name]: final.content for name, final in self.study.finals.items() if final.content},
            **self.study.plan.spec.report.render(self.study, self.sections),
        }
        return with_record(files, identity(self.study.plan, self.folder), self._record())

    @cached_property
    def _model_files(self) -> dict[str, str]:
        """Names that differ only in case or punctuation still get a file each."""
        stems = [file_name(name).strip("_") for name in self.study.finals]
        shared = Counter(stem.casefold() for stem in stems)
        stems = [stem if stem and shared[stem.casefold()] == 1 else f"{stem}.{i + 1}" for i, stem in enumerate(stems)]
        return {name: f"models/{stem.lstrip('.')}.zip" for name, stem in zip(self.study.finals, stems, strict=True)}

    def _record(self) -> dict[str, Any]:
        plan, selection = self.study.plan, self.study.selection
        return {
            "spec": plan.spec.resolved(),
            "external_data_hashes": {label: cohort.fingerprint for label, cohort in plan.external.items()},
            "synthetic": plan.synthetic,
            "device": plan.device,
            "fits": plan.fits,
            "reused_fits": self.reused_fits,
            "versions": versions(),
            "chosen_settings": [
                {
                    "model": one.pipeline.model,
                    "feature_set": one.pipeline.feature_set,
                    "settings": plain(one.final.chosen.settings),
                }
                for one in self.study.developed
            ],
            "models": [
                {
                    "name": name,
                    "model": final.developed.pipeline.model,
                    "feature_set": final.developed.pipeline.feature_set,
                    "file": final.content and self._model_files[name],
                    "holds_patient_data": final.model.about.holds_patient_data,
                    "note": final.note,
                }
                for name, final in self.study.finals.items()
            ],
            "selected": None
            if selection is None
            else [selection.final.pipeline.model, selection.final.pipeline.feature_set],
            "failures": list(self.failures),
            "timings": {name: round(seconds, 3) for name, seconds in self.timings.items()},
        }


def filed_tables(sections: Sequence[Section]) -> dict[str, pl.DataFrame]:
    items = (item for section in sections for item in section.content)
    return {item.name: item.data for item in items if isinstance(item, Table) and item.shown in ("both", "file")}


def table_files(tables: Mapping[str, pl.DataFrame]) -> dict[str, bytes]:
    return {f"tables/{file_name(name)}.csv": csv_bytes(table) for name, table in tables.items()}


def with_record(files: Mapping[str, bytes], owner: Identity, details: Mapping[str, Any]) -> dict[str, bytes]:
    """The files, and the record by which a later run knows them for its own."""
    hashes = {name: digest(files[name]) for name in sorted(files)}
    record = {"format_version": RUN_FORMAT, **owner._asdict(), **details, "files": hashes}
    return {RECORD: json.dumps(record, indent=1, ensure_ascii=False).encode(), **files}
