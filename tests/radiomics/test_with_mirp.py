"""What MIRP is handed, on a synthetic box of 3 x 5 x 7 voxels of 3 x 1.5 x 0.5 mm."""

import logging

import numpy as np
import pytest

from clinfw import FitError
from clinfw.radiomics.volumes import Volume
from clinfw.radiomics.with_mirp import Mirp

pytestmark = pytest.mark.slow
mirp = pytest.importorskip("mirp", reason='needs the extra "radiomics"')
sitk = pytest.importorskip("SimpleITK", reason='needs the extra "radiomics"')

IMAGE = Volume(np.random.default_rng(0).normal(5, 20, (7, 12, 16)), np.diag([3, 1.5, 0.5, 1]))
BOX = np.zeros(IMAGE.voxels.shape, bool)
BOX[2:5, 3:8, 4:11] = True
SETTINGS = {"base_discretisation_method": "fixed_bin_number", "base_discretisation_n_bins": 8}


@pytest.fixture(autouse=True)
def quiet(monkeypatch):
    """Without a handler, MIRP would set up the root logger."""
    monkeypatch.setattr(logging.root, "handlers", [logging.NullHandler()])


def test_the_voxel_size_reaches_mirp():
    found = Mirp(SETTINGS).features(IMAGE, BOX)
    assert found["mirp_morph_vol_approx"] == pytest.approx(9 * 7.5 * 3.5)


@pytest.mark.parametrize(
    ("modality", "more"),
    [("ct", {"new_spacing": 1.0}), ("pet", {}), (None, {"resegmentation_intensity_range": [0.0, 30.0]})],
)
def test_the_features_are_those_that_mirp_computes_from_files(tmp_path, modality, more):
    paths = {"image": str(tmp_path / "image.nrrd"), "mask": str(tmp_path / "mask.nrrd")}
    for path, voxels in zip(paths.values(), (IMAGE.voxels, BOX.astype(np.uint8)), strict=True):
        written = sitk.GetImageFromArray(voxels)
        written.SetSpacing([0.5, 1.5, 3])
        sitk.WriteImage(written, path)
    (table,) = mirp.extract_features(**paths, image_modality=modality, **SETTINGS, **more)
    found = Mirp(SETTINGS | more, modality).features(IMAGE, BOX)
    assert len(found) > 170
    assert found == pytest.approx({name: table[name.removeprefix("mirp_")][0] for name in found}, nan_ok=True)


def test_a_mirp_that_keeps_the_voxel_size_elsewhere_is_refused(monkeypatch):
    extract_images = mirp.extract_images

    def renamed(**options):
        results = extract_images(**options)
        del results[0][0][0].image_spacing
        return results

    monkeypatch.setattr(mirp, "extract_images", renamed)
    with pytest.raises(FitError, match="has no `image_spacing`"):
        Mirp(SETTINGS).features(IMAGE, BOX)
