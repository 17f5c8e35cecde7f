"""Features from MIRP (Zwanenburg and Löck, 2024)."""

import inspect
import warnings
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from clinfw.core.errors import FitError, InputError, cause
from clinfw.core.parsing.params import Checker
from clinfw.core.parsing.spec_parser import read_toml
from clinfw.radiomics.engine import BINS, Defaults, Engine
from clinfw.radiomics.volumes import Volume, around
from clinfw.stats.arrays import Array

PREFIX = "mirp_"
MARGIN = "crop_margin"  # the one key that is not MIRP's, which would resample a whole scan for one nodule
# These act as MIRP reads a file, or on several masks. It is handed one image and one region.
UNAVAILABLE = {"adc_conversion", "suv_conversion_type", "pet_autocorrect_administration_start", "tissue_mask_name"}


@attrs.frozen
class Mirp(Engine):
    name = "mirp"
    requires = ("mirp", "SimpleITK", "imagecodecs")
    advice = 'It comes with the extra "radiomics": pip install "clinfw[radiomics]".'

    @staticmethod
    def default_settings(defaults: Defaults) -> dict[str, Any]:
        if defaults.bin_width:
            bins = {"base_discretisation_method": "fixed_bin_size", "base_discretisation_bin_width": defaults.bin_width}
        else:
            bins = {"base_discretisation_method": "fixed_bin_number", "base_discretisation_n_bins": BINS}
        spacing = {"new_spacing": float(defaults.spacing)} if defaults.spacing else {}
        return {"base_feature_families": "all", **bins, **spacing, MARGIN: 30.0}

    @staticmethod
    def read_settings(path: Path) -> dict[str, Any]:
        settings, checker = dict(read_toml(path)), Checker(path.parent)
        checker.known(settings, [MARGIN, *_keys()], "")  # MIRP passes over a key that it does not know
        if (checker.convert(settings.get(MARGIN, 0), float, MARGIN) or 0) < 0:
            checker.fail(MARGIN, "expected a distance in mm, of at least 0.")
        try:
            _parsed(settings)
        except Exception as error:
            checker.fail("MIRP", cause(error))
        if checker.problems:
            raise InputError(*checker.problems, source=path.name)
        return settings

    @property
    def resamples(self) -> bool:
        return "new_spacing" in self.settings

    def features(self, image: Volume, region: Array) -> dict[str, float]:
        import mirp

        box = around(region, image.spacing, self.settings[MARGIN]) if MARGIN in self.settings else (slice(None),)
        # Single precision, as MIRP itself reads images.
        voxels, region = image.voxels[box].astype(np.float32), region[box]
        if self.resamples and region[1:-1, 1:-1, 1:-1].sum() < region.sum():
            # MIRP's resampling cuts a mask at the centres of the outermost voxels: half of the IBSI phantom is lost.
            voxels, region = np.pad(voxels, 1, "edge"), np.pad(region, 1)
        native_image, native_mask = _native(voxels, region, tuple(image.spacing.tolist()), self.modality)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "No lower bound of the intensity range")  # the manual gives these bounds
            tables = mirp.extract_features(image=native_image, mask=native_mask, settings=_parsed(self.settings))
        if len(tables) > 1 or (tables[0] is not None and len(tables[0]) > 1):
            raise InputError("the settings give several rows for one case. Extract each variant to its own table.")
        row = {} if tables[0] is None else tables[0].iloc[0].to_dict()
        return {PREFIX + name: value for name, value in row.items() if not name.startswith(("sample_", "image_"))}


def _native(voxels: Array, region: Array, spacing: tuple[float, ...], modality: str | None) -> tuple[Any, Any]:
    """MIRP's "native" image and mask. Its other way in for a voxel size, a file, loads all of ITK in each process.

    They start at the origin, because no feature depends on where the grid lies in the scanner.
    """
    import mirp

    [([image], [mask])] = mirp.extract_images(
        image=voxels, mask=region, sample_name="case", image_modality=modality, image_export_format="native"
    )
    changes = [
        (image, "image_spacing", spacing),  # an array is taken to have voxels of 1 mm
        (mask.roi, "image_spacing", spacing),
        (mask, "roi_intensity", None),  # these two are copied anew from `roi`
        (mask, "roi_morphology", None),
        # Marks of the pass above. They would enter the seed of MIRP's sampling, as for Moran's I.
        (image, "translation", None),
        (image, "rotation_angle", None),
        (mask.roi, "modality", None),
    ]
    for native, attribute, value in changes:
        if not hasattr(native, attribute):  # setting it would do nothing, and the features could be wrong
            raise FitError(f"this version of MIRP has no `{attribute}`. Upgrade clinfw, or install MIRP 2.7.")
        setattr(native, attribute, value)
    return image, mask


def _parsed(settings: Any) -> Any:
    from mirp.settings.import_config_parameters import import_configuration_settings

    return import_configuration_settings(compute_features=True, **{k: v for k, v in settings.items() if k != MARGIN})


def _keys() -> list[str]:
    from mirp.settings.generic import SettingsClass

    parts = vars(SettingsClass()).values()
    return sorted(
        {name for part in parts for name in inspect.signature(type(part)).parameters} - {"kwargs"} - UNAVAILABLE
    )
