"""Writes a run folder without losing anything that was there."""

import itertools
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from clinfw.core.errors import InputError, listing
from clinfw.core.plan import Plan
from clinfw.core.storing.files import digest

RECORD = "run.json"
ALWAYS = (RECORD, "report.html", "metrics.csv", "predictions.parquet", "splits.parquet", "audit.json", "manifest.json")
FOLDERS = ("tables", "figures", "models", "texts")
EARLIER = "earlier"  # holds the runs whose models a later one did not repeat
# clinfw's own corner of a run folder.
OWN = ".clinfw"
LOCK, TASKS, STAGING, READY = (f"{OWN}/{name}" for name in ("lock", "tasks", "staging", "ready"))
DIFFERENCES = {
    "study": "of another spec",
    "spec_hash": "of a spec in another place, or with another title",
    "data_hash": "of other data",
    "outcome": "of another outcome",
    "patients_hash": "which included other patients",
}


class Identity(NamedTuple):
    """What makes two runs the same study, so that one may replace the other."""

    study: str
    data_hash: str
    outcome: str
    quick: bool = False
    patients_hash: str = ""  # of the rows that were included
    spec_hash: str = ""  # of where the spec's file is, or else of its title


def identity(owner: Plan | Identity, folder: Path | None) -> Identity:
    if isinstance(owner, Identity):
        return owner
    spec, cohort = owner.spec, owner.cohort
    name, place = spec.name if owner.splits else f"evaluate {', '.join(cohort.features.names)}", spec.options.title
    if spec.path and folder:  # as seen from the folder, so that the two can move together
        path = spec.path.resolve()
        place = Path(
            os.path.relpath(path, folder.resolve()) if path.drive == folder.resolve().drive else path
        ).as_posix()
    hashes = digest(cohort.rows.astype("<i8").tobytes()), digest(ascii(place).encode())
    return Identity(name, cohort.fingerprint, cohort.outcome_words, owner.quick, *hashes)


@contextmanager
def held(folder: Path, owner: Plan | Identity) -> Iterator[None]:
    """Keep the folder to this run. The lock is the system's, so it ends with the process, however that ends."""
    from filelock import FileLock, Timeout

    lock = FileLock(folder / LOCK, blocking=False)
    try:
        if not (folder / OWN).exists():  # a folder that is refused stays as it was
            _claim(folder, owner)
        (folder / OWN).mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InputError(f"Another run is using {folder}. Wait for it, or choose another folder.") from None
    except OSError as error:
        raise InputError(f"The folder {folder} cannot be written to: {error.strerror}.") from None
    try:
        with _writing(folder):
            _move_into_place(folder)
            _claim(folder, owner)
        yield
    finally:
        lock.release()


def _claim(folder: Path, owner: Plan | Identity, names: Iterable[str] | None = None) -> None:
    """Make sure that this run may write `names` in the folder.

    Before fitting, the names of tables, figures and models are unknown, so any stranger in their folders counts.
    """
    earlier, own = _record(folder)
    if earlier is not None:
        _check_same_study(folder, earlier, identity(owner, folder))
    if linked := [name for name in FOLDERS if (folder / name).is_symlink()]:
        raise InputError(f"In {folder}, {listing(linked)} is a link, through which a run would replace other files.")
    if names is None:
        inside = [path for name in FOLDERS for path in folder.glob(f"{name}/*")] if not own else []
        names = [*ALWAYS, *(path.relative_to(folder).as_posix() for path in inside)]
        names += [name for name in (*FOLDERS, EARLIER) if (folder / name).is_file()]
    if others := [name for name in names if name not in own and os.path.lexists(folder / name)]:
        raise InputError(f"{folder} holds {listing(others, 3)}, which clinfw did not write. Choose another folder.")
    there = (name for name in _files_of_run(folder) if name != RECORD)
    if edited := [name for name in there if digest((folder / name).read_bytes()) != own[name]]:
        raise InputError(
            f"{folder} holds {listing(edited, 3)}, changed since clinfw wrote it. A new run would lose the changes, "
            "so rename or delete what was changed, or choose another folder."
        )


def _record(folder: Path) -> tuple[Identity | None, dict[str, str]]:
    """Whose results a folder holds, and their files, each with its hash."""
    try:
        record = json.loads((folder / RECORD).read_bytes())
        return Identity(*(record[key] for key in Identity._fields)), {**record["files"], RECORD: ""}
    except (OSError, ValueError, KeyError, TypeError):
        return None, {}


def _check_same_study(folder: Path, earlier: Identity, owner: Identity) -> None:
    if owner.quick and not earlier.quick:
        raise InputError(f"{folder} holds a full run, which a quick one may not replace. Choose another folder.")
    for field, words in DIFFERENCES.items():
        if getattr(earlier, field) != getattr(owner, field):
            raise InputError(f"{folder} holds another study, {words}. Choose another folder.")


def write(folder: Path, owner: Plan | Identity, files: Mapping[str, bytes]) -> Path | None:
    """Write to a folder that is `held`. Files are staged first, so that a full disk leaves the earlier run whole.

    If that run has a model which is not among the files, it is kept, and its new folder is returned.
    """
    with _writing(folder):
        _claim(folder, owner, files)
        try:
            kept = _keep_earlier_run(folder, {digest(files[name]) for name in files if _is_model(name)})
            for name, content in files.items():
                (folder / STAGING / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / STAGING / name).write_bytes(content)
            (folder / STAGING).rename(folder / READY)
        finally:
            shutil.rmtree(folder / STAGING, ignore_errors=True)
        _move_into_place(folder)
    return kept


def _is_model(name: str) -> bool:
    return name.startswith("models/")


def _files_of_run(folder: Path) -> dict[str, str]:
    """Those of its record that are still there, with their hashes."""
    hashes = _record(folder)[1]
    return {name: hashes[name] for name in _inside(folder, hashes) if (folder / name).is_file()}


def _keep_earlier_run(folder: Path, new_models: set[str]) -> Path | None:
    """Copy the whole run, since a model is of little use without its validation. Models are given by their hashes."""
    files = _files_of_run(folder)
    if {files[name] for name in files if _is_model(name)} <= new_models:
        return None
    for number in itertools.count(1):
        place = folder / EARLIER / str(number)
        if _files_of_run(place) == files:  # by a run that was then cut short
            return place
        if not os.path.lexists(place):
            break
    for name in files:
        (folder / STAGING / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(folder / name, folder / STAGING / name)
    place.parent.mkdir(exist_ok=True)
    return (folder / STAGING).rename(place)


def _move_into_place(folder: Path) -> None:
    """Finish a run whose files are all staged. Killed at any point, this can be begun again.

    The old record goes before any new file comes, and the new one comes last. So a folder with a record is whole.
    """
    ready = folder / READY
    if staged := _record(ready)[1]:
        stale = [name for name in _record(folder)[1] if name not in staged]
        for name in _inside(folder, [*stale, RECORD]):
            (folder / name).unlink(missing_ok=True)
        for name in _inside(ready, staged):
            if (ready / name).exists():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (ready / name).replace(folder / name)
    for name in (READY, STAGING):
        shutil.rmtree(folder / name, ignore_errors=True)


def _inside(folder: Path, names: Iterable[str]) -> list[str]:
    """A record may have come from elsewhere, and is not trusted to stay in its folder."""
    plain = (name for name in names if ".." not in Path(name).parts)
    return [name for name in plain if (folder / name).resolve().is_relative_to(folder.resolve())]


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"The results could not be written to {folder}: {error.strerror}. "
            "Once that is mended, the same command resumes."
        ) from None
