"""What is asked of a library that computes features, and the defaults that all of them share."""

from collections.abc import Mapping
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import attrs

from clinfw.core.errors import InputError
from clinfw.radiomics.cases import Case
from clinfw.radiomics.images import read_case
from clinfw.radiomics.volumes import Volume
from clinfw.stats.arrays import Array

BINS = 32
HIGHEST_SUV = 1000  # above any real uptake, and below a lesion's activity in Bq/ml
LIBRARIES = ("clinfw", "numpy", "scipy", "SimpleITK", "pydicom", "imagecodecs", "scikit-image", "PyWavelets")


class Defaults(NamedTuple):
    spacing: float  # in mm; 0 keeps each image's own voxels
    bin_width: float | None  # only calibrated units have one; the others get a fixed number of bins


DEFAULTS = {None: Defaults(1, None), "mr": Defaults(1, None), "ct": Defaults(1, 25.0), "pet": Defaults(3, 0.25)}


@attrs.frozen
class Engine:
    name: ClassVar[str]  # of its distribution
    requires: ClassVar[
        tuple[str, ...]
    ] = ()  # distributions, since any folder called "radiomics" would pass for the module
    advice: ClassVar[str] = ""  # on how to install them

    settings: Mapping[str, Any]  # in the library's own words
    modality: str | None = None

    @classmethod
    def installed(cls) -> bool:
        return all(map(_version, cls.requires))

    @classmethod
    def configured(cls, path: Path | None, modality: str | None, spacing: float | None) -> Self:
        """A settings file replaces the defaults whole, so that it means here what it means to the library."""
        if not cls.installed():
            raise InputError(f'The engine "{cls.name}" is not installed. {cls.advice}')
        if modality not in DEFAULTS:
            raise InputError(f'modality: expected "ct", "mr" or "pet", got "{modality}".')
        if spacing is not None and path is not None:
            raise InputError("spacing: a settings file replaces all the defaults, so give the spacing there.")
        if spacing is not None and not 0 <= spacing < 100:
            raise InputError(f"spacing: expected a voxel size in mm, or 0 for no resampling, got {spacing:g}.")
        defaults = DEFAULTS[modality] if spacing is None else DEFAULTS[modality]._replace(spacing=spacing)
        return cls(cls.default_settings(defaults) if path is None else cls.read_settings(path), modality)

    @staticmethod
    def default_settings(defaults: Defaults) -> dict[str, Any]:
        raise NotImplementedError

    @staticmethod
    def read_settings(path: Path) -> dict[str, Any]:
        """The file's settings, checked before any case is begun."""
        raise NotImplementedError

    @property
    def resamples(self) -> bool:
        return False

    def features(self, image: Volume, region: Array) -> dict[str, float]:
        raise NotImplementedError

    def read(self, case: Case) -> tuple[Volume, Array]:
        image, region = read_case(case)
        if self.modality and image.modality not in (None, self.modality):
            raise InputError(f'the image\'s modality is "{image.modality}", not "{self.modality}".')
        if self.modality == "pet" and (highest := image.voxels[region].max()) > HIGHEST_SUV:
            raise InputError(f"the region reaches {highest:,.0f}, which is no SUV. Convert the image to SUV.")
        return image, region

    def identity(self) -> dict[str, Any]:
        """All that a result depends on, beside the case."""
        versions = {name: _version(name) for name in (self.name, *LIBRARIES)}
        return {"engine": self.name, "modality": self.modality, "settings": self.settings, "versions": versions}


def _version(name: str) -> str | None:
    try:
        return version(name)
    except PackageNotFoundError:
        return None
