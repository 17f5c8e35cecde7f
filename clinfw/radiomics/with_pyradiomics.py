"""Features from pyradiomics (van Griethuysen et al., 2017)."""

import logging
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from clinfw.core.errors import InputError
from clinfw.core.reading.text import read_text
from clinfw.radiomics.cases import Case
from clinfw.radiomics.engine import BINS, Defaults, Engine
from clinfw.radiomics.volumes import Volume
from clinfw.stats.arrays import Array

CLASSES = ("shape", "firstorder", "glcm", "glrlm", "glszm", "gldm", "ngtdm")


@attrs.frozen
class Pyradiomics(Engine):
    name = "pyradiomics"
    requires = ("pyradiomics",)
    advice = "Install it with: pip install wheel setuptools; pip install --no-build-isolation pyradiomics==3.0.1"

    @staticmethod
    def default_settings(defaults: Defaults) -> dict[str, Any]:
        bins = {"binWidth": defaults.bin_width} if defaults.bin_width else {"binCount": BINS}
        spacing = {"resampledPixelSpacing": [float(defaults.spacing)] * 3} if defaults.spacing else {}
        return {"setting": {**bins, **spacing}, "featureClass": {name: [] for name in CLASSES}}

    @staticmethod
    def read_settings(path: Path) -> dict[str, Any]:
        from ruamel.yaml import YAML

        text = read_text(path)
        try:
            settings = YAML(typ="safe", pure=True).load(text)
            if not isinstance(settings, dict):
                raise ValueError("it has no `setting`, `imageType` or `featureClass`.")
            _extractor(settings)
        except Exception as error:
            reason = getattr(error, "msg", None) or error
            raise InputError(f"{path.name} is not a parameter file of pyradiomics: {reason}") from None
        return settings

    @property
    def resamples(self) -> bool:
        return bool(self.settings.get("setting", {}).get("resampledPixelSpacing"))

    def read(self, case: Case) -> tuple[Volume, Array]:
        label = case.label or self.settings.get("setting", {}).get("label")
        return super().read(attrs.evolve(case, label=None if label is None else str(label)))

    def features(self, image: Volume, region: Array) -> dict[str, float]:
        import radiomics
        import SimpleITK

        radiomics.setVerbosity(logging.CRITICAL)  # its warnings are kept with each case instead
        pair = [SimpleITK.GetImageFromArray(voxels) for voxels in (image.voxels, region.astype(np.uint8))]
        for itk_image in pair:
            itk_image.SetSpacing(image.spacing[::-1].tolist())
        values = _extractor(self.settings).execute(*pair, label=1)
        return {name: value for name, value in values.items() if not name.startswith("diagnostics_")}


def _extractor(settings: Any) -> Any:
    import radiomics.featureextractor

    return radiomics.featureextractor.RadiomicsFeatureExtractor(dict(settings))
