"""The file of a saved model. It holds plain data, and names its plugins, which must be installed."""

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from clinfw.core.contracts.data import Prediction
from clinfw.core.contracts.learners import Fittable
from clinfw.core.contracts.plugin import Plugin
from clinfw.core.contracts.sources import Dataset
from clinfw.core.errors import InputError, cause, listing, suggest
from clinfw.core.parsing.params import Checker
from clinfw.core.pipeline import RAW, SELECTED
from clinfw.core.registry import Registry
from clinfw.core.saved.model import About, SavedModel
from clinfw.core.saved.schema import Schema
from clinfw.core.storing.files import digest
from clinfw.core.storing.packing import UNREADABLE, pack, seal_holds, sealed, unpack
from clinfw.core.storing.states import pipeline_from, pipeline_state
from clinfw.core.versions import MODEL_FORMAT, library_versions
from clinfw.stats.arrays import Array

FORMAT = "clinfw model"
# How far another processor's or library's rounding may move a risk, with networks in single precision.
TOLERANCE = 1e-4


def dump(model: SavedModel) -> bytes:
    """Raises `NotPlainError` if a step cannot be saved."""
    content: dict[str, Any] = {"format": FORMAT, "format_version": MODEL_FORMAT, "versions": library_versions()}
    parts = {name: attrs.asdict(getattr(model, name), recurse=False) for name in ("about", "schema")}
    content["dataset"] = model.dataset and model.dataset.name
    return sealed(pack(content | parts | {"pipeline": pipeline_state(model.pipeline), "probe": _probed(model)}))


def _probed(model: SavedModel) -> Array | None:
    """What it gives for made-up rows and risks, by which to know on another day that it is the same model."""
    try:
        raw = attrs.evolve(model.pipeline, calibrators={}).predict(model.schema.probe())[RAW]
    except InputError:  # an equation may refuse values that no patient has together
        return None
    calibrated = model.pipeline.calibrate(Prediction(np.geomspace(0.0123, 0.9123, 8)))
    return np.concatenate([column for one in (raw, *calibrated.values()) for column in one.columns().values()])


def read(source: Path | bytes, registry: Registry) -> SavedModel:
    name = source.name if isinstance(source, Path) else "The model"
    try:
        packed = source.read_bytes() if isinstance(source, Path) else source
        content = unpack(packed)
        if content["format"] != FORMAT:
            raise ValueError("it is some other archive")
        newer = content["format_version"] > MODEL_FORMAT
        intact = newer or _intact(packed, content, source)
    except OSError as error:
        raise InputError(f"{source!s} could not be read: {error.strerror}.") from None
    except UNREADABLE as error:
        raise InputError(f"{name} is not a clinfw model, or is damaged ({cause(error)}).") from None
    if newer:
        raise InputError(f"{name} has format version {content['format_version']}. Upgrade clinfw to open it.")
    if not intact:
        raise InputError(
            f"{name} has been altered or replaced since it was saved. Restore it, or delete it and run its spec again."
        )

    def make(base: type[Fittable[Any]], settings: Mapping[str, Any]) -> Any:
        checker = Checker(Path())
        if (plugin := checker.build(registry.get(base, settings["use"]), settings, settings["use"], ["use"])) is None:
            raise InputError(*checker.problems)
        return plugin

    try:
        pipeline = pipeline_from(content["pipeline"], make)
        dataset = content["dataset"] and registry.get(Dataset, content["dataset"])
        about, schema = About(**content["about"]), Schema(**content["schema"])
        model = SavedModel(about=about, schema=schema, pipeline=pipeline, dataset=dataset)
        same = content["probe"] is None or np.abs(_probed(model) - content["probe"]).max() <= TOLERANCE
    except InputError as error:
        raise InputError(*error.problems, source=name) from None
    except Exception as error:  # a plugin that is handed a damaged state can raise anything
        raise InputError(f"{name} is damaged ({cause(error).splitlines()[0]}).") from None
    if not same:
        raise InputError(
            f"{name} no longer gives the risks that it gave when it was saved. It has been altered, or a plugin or "
            "library has changed. The run's run.json lists the versions that it had."
        )
    return model


def _intact(packed: bytes, content: Mapping[str, Any], source: Path | bytes) -> bool:
    if isinstance(source, Path) and _recorded_hash(source) not in (None, digest(packed)):
        return False
    if (holds := seal_holds(packed)) is not None or content["format_version"] != 1:
        return bool(holds)
    # Format 1 has no seal, but lists its levels twice, in one order.
    levels, trained = content["schema"]["levels"], content["schema"]["trained"]
    return all([level for level in levels[name] if level in trained[name]] == [*trained[name]] for name in trained)


def _recorded_hash(model_file: Path) -> str | None:
    models = model_file.resolve().parent
    try:
        return json.loads((models.parent / "run.json").read_bytes())["files"][f"{models.name}/{model_file.name}"]
    except (OSError, ValueError, KeyError, TypeError):  # it is on its own
        return None


def load_model(
    path: str | os.PathLike[str],
    model: str | None = None,
    *,
    calibrator: str | None = None,
    plugins: Iterable[type[Plugin]] = (),
) -> SavedModel:
    """Open a model's file, or a model of a run folder. None of its author's code is run.

    `model` is its name in the report, as "logistic" or "logistic + platt". By default it is the one that `selected`
    chose, or else the spec's first. Its risks are raw unless a calibrator is named.
    """
    path = Path(path).expanduser()
    if os.path.isdir(path):  # unlike pathlib, it raises nothing for a folder that may not be read
        path, named = _choose(path, model)
        calibrator, model = calibrator or named, None
    loaded = read(path, Registry.installed(plugins))
    if model not in (None, loaded.about.name):
        raise InputError(f'{path.name} holds "{loaded.about.name}", not "{model}".')
    return loaded.calibrated(calibrator or RAW)


def _choose(folder: Path, name: str | None) -> tuple[Path, str | None]:
    try:
        record = json.loads((folder / "run.json").read_bytes())
        entries = {str(entry["name"]): entry for entry in record.get("models", ())}
        named = {(entry["model"], entry["feature_set"]): own for own, entry in entries.items()}
        chosen = {SELECTED: named[tuple(record["selected"])]} if entries and record["selected"] else {}
        first = (
            [named.get((one["model"], one["feature_set"])) for one in record["spec"]["pipelines"]] if entries else []
        )
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        raise InputError(f"{folder} is not the folder of a finished run: it has no readable run.json.") from None
    if not entries:
        raise InputError(f"{folder} has no model: that run fitted none.")
    # Where the spec's first model failed, what is left may be only the baseline.
    if not (name := name or (SELECTED if chosen else first[0])):
        raise InputError(f"The first model of {folder} failed, and none was chosen. Name one of {listing([*entries])}.")
    calibrator = None
    if name not in entries and " + " in name:
        name, _, calibrator = name.rpartition(" + ")
    if (entry := entries.get(chosen.get(name, name))) is None:
        if several := [own for own, one in entries.items() if one["model"] == name]:
            raise InputError(f'"{name}" was run on several feature sets. Name one of {listing(several, 20)}.')
        raise InputError(f'{folder} has no model "{name}". {suggest(name, [*entries, *chosen])}')
    if not entry.get("file"):
        raise InputError(f'"{entry["name"]}" was not saved: {entry.get("note")}')
    return folder / "models" / Path(str(entry["file"])).name, calibrator
