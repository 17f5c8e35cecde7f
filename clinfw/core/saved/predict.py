"""Scores a file of new patients with a saved model."""

import csv
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from clinfw.core.contracts.plugin import Plugin
from clinfw.core.errors import InputError
from clinfw.core.exporting import csv_bytes
from clinfw.core.saved.archive import load_model
from clinfw.core.saved.model import Predicted, SavedModel
from clinfw.core.storing.files import replace

COLUMNS = r"risk(_low|_high)?|(risk_by|at_least)_[\d.e+-]+|set_has_(non_)?event|caution|synthetic_model"


def predict(
    run: str | os.PathLike[str] | SavedModel,
    data: Any,
    *,
    model: str | None = None,
    calibrator: str | None = None,
    out: str | os.PathLike[str] | None = None,
    id: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    codes: Sequence[str] = (),
    plugins: Iterable[type[Plugin]] = (),
) -> Predicted:
    """Score a file or a frame, in its row order. `run` is a run folder, a model's file, or a loaded model."""
    loaded = run if isinstance(run, SavedModel) else load_model(run, model, plugins=plugins)
    loaded = loaded.calibrated(calibrator or loaded.calibrator)
    predicted = loaded.apply(data, id=id, sheet=sheet, encoding=encoding, decimal=decimal, codes=codes)
    if out is not None:
        _write(Path(out).expanduser(), predicted, loaded.pipeline.calibrators)
    return predicted


def _write(path: Path, predicted: Predicted, calibrators: Iterable[str]) -> None:
    if path.suffix.lower() != ".csv":
        raise InputError(f"out: expected a file name that ends in .csv, got {path}.")
    try:
        if path.exists() and not _holds_predictions(path, calibrators):
            raise InputError(f"{path} exists, and holds something other than predictions. Choose another name.")
        path.parent.mkdir(parents=True, exist_ok=True)
        replace(path, csv_bytes(predicted.table))
    except OSError as error:
        raise InputError(f"{path} could not be written: {error.strerror}.") from None


def _holds_predictions(path: Path, calibrators: Iterable[str]) -> bool:
    """Whether it is empty, or has only the columns that this command writes."""
    with path.open(errors="replace") as file:
        names = next(csv.reader([file.readline(2**16)]), [])
    ours = re.compile(f"({COLUMNS})(_({'|'.join(map(re.escape, calibrators))}))?")
    return not path.stat().st_size or (names[1:2] == ["risk"] and all(map(ours.fullmatch, names[2:])))
