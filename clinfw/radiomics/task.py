"""One case, as a worker process does it: from the cache if nothing has changed, and otherwise afresh."""

import contextlib
import hashlib
import json
import logging
import logging.handlers
import math
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

import attrs

from clinfw.core.errors import FitError, InputError, cause
from clinfw.core.storing.files import replace
from clinfw.radiomics.cases import Case
from clinfw.radiomics.engine import Engine
from clinfw.radiomics.series import files_in

FORMAT_VERSION = 2  # raise it when a change to this package could change a feature


@attrs.frozen(kw_only=True)
class Done:
    features: dict[str, float | None] = attrs.Factory(dict)
    hashes: dict[str, str] = attrs.Factory(dict)  # of the image and the mask
    voxel_size: list[float] = attrs.Factory(list)
    warnings: list[str] = attrs.Factory(list)
    failure: str | None = None
    bad_input: bool = False  # the failure is for the user to mend
    reused: bool = False


def do_case(case: Case, engine: Engine, cache: Path) -> Done:
    try:
        hashes = _hashes(case)
        key = json.dumps([FORMAT_VERSION, engine.identity(), hashes, case.label], sort_keys=True)
        path = cache / f"{hashlib.sha256(key.encode()).hexdigest()}.json"
        with contextlib.suppress(OSError, ValueError, TypeError):
            return Done(**json.loads(path.read_bytes()) | {"reused": True})
        done = attrs.evolve(_compute(case, engine), hashes=hashes)
        if _hashes(case) != hashes:
            raise FitError("the image or the mask changed while it was being read.")
        replace(path, json.dumps(attrs.asdict(done)).encode(), cache)
        return done
    except Exception as error:  # whatever a library raises, the other cases go on
        return Done(failure=cause(error), bad_input=isinstance(error, InputError))


def _compute(case: Case, engine: Engine) -> Done:
    with _warnings() as said:
        image, region = engine.read(case)
        values = engine.features(image, region)
    features = {name: None if v is None or math.isnan(v) else float(v) for name, v in values.items()}
    if all(value is None for value in features.values()):
        raise FitError(" ".join(["no feature could be computed. Is the region too small?", *said]))
    return Done(features=features, voxel_size=image.spacing[::-1].round(4).tolist(), warnings=said)


def _hashes(case: Case) -> dict[str, str]:
    """Of the content, because a copy or an edit can keep a file's size and time."""
    return {"image": _hash(case.image), "mask": _hash(case.mask)}


def _hash(path: Path) -> str:
    if path.is_dir():
        return hashlib.sha256("".join(sorted(map(_hash, files_in(path)))).encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextlib.contextmanager
def _warnings() -> Iterator[list[str]]:
    """What the libraries warn of or log. A handler on the root logger also keeps MIRP from printing each step."""
    said: list[str] = []
    handler = logging.handlers.BufferingHandler(sys.maxsize)
    handler.setLevel(logging.WARNING)
    logging.root.addHandler(handler)
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("ignore")
            warnings.simplefilter("always", UserWarning)
            yield said
    finally:
        logging.root.removeHandler(handler)
    warned = [str(warning.message) for warning in caught]
    logged = [record.getMessage() for record in handler.buffer]
    said += dict.fromkeys([*warned, *logged])
