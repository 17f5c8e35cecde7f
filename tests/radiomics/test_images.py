import struct

import attrs
import numpy as np
import pytest

from clinfw import InputError
from clinfw.radiomics.engine import Engine
from clinfw.radiomics.images import read_case

from .synthetic_scans import AXIAL, HU, REGION, case, read_image, write_itk, write_rtstruct, write_series

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("image", ["ct", "image.nii.gz"])
@pytest.mark.parametrize(("mask", "label"), [("mask.nrrd", None), ("ct/rt", "GTV")])
def test_every_format_gives_the_same_voxels(tmp_path, image, mask, label):
    write_series(tmp_path)
    write_itk(HU, tmp_path / "image.nii.gz")
    write_itk(REGION, tmp_path / "mask.nrrd")
    write_rtstruct(tmp_path / "ct/rt")
    volume, region = read_case(case(tmp_path, image, mask, label))
    assert np.array_equal(volume.voxels, HU)
    assert volume.spacing == pytest.approx([3, 1.5, 0.5], abs=1e-3)
    assert np.array_equal(region, REGION)


def test_unusable_images(tmp_path):
    write_series(tmp_path)
    write_rtstruct(tmp_path / "rt")
    with pytest.raises(InputError, match='modality is "ct", not "mr"'):
        Engine({}, "mr").read(case(tmp_path, "ct", "rt", "GTV"))
    write_itk(HU * 50, tmp_path / "bq.nii")
    with pytest.raises(InputError, match="no SUV"):
        Engine({}, "pet").read(case(tmp_path, "bq.nii", "rt", "GTV"))
    write_itk(HU, tmp_path / "split.nhdr")
    (tmp_path / "split.nhdr").rename(tmp_path / "split.nrrd")
    with pytest.raises(InputError, match="another file"):
        read_case(case(tmp_path, "split.nrrd", "rt", "GTV"))


@pytest.mark.parametrize(("degrees", "slices"), [(2.5, 6), (0.1, 200)])
def test_a_sheared_nrrd_is_refused(tmp_path, degrees, slices):
    tilt = np.radians(degrees)
    sheared = attrs.evolve(AXIAL, axes=((0, np.sin(tilt), np.cos(tilt)), *AXIAL.axes[1:]))
    write_itk(np.ones((slices, 4, 4)), tmp_path / "image.nrrd", sheared)
    with pytest.raises(InputError, match=r"image\.nrrd are not at right angles"):
        read_image(tmp_path, "image.nrrd", AXIAL)


@pytest.mark.parametrize("qform_code", [0, 1])
@pytest.mark.parametrize("name", ["image.nii", "mask.nii"])
def test_a_sheared_nifti_is_refused_even_beside_a_square_qform(tmp_path, name, qform_code):
    write_itk(HU, tmp_path / "image.nii", AXIAL)
    write_itk(REGION, tmp_path / "mask.nii", AXIAL)
    content = bytearray((tmp_path / name).read_bytes())
    struct.pack_into("<h", content, 252, qform_code)  # the offsets are those of nifti1.h
    struct.pack_into("<f", content, 304, np.tan(np.radians(2.5)))  # srow_y[2]
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name} are not at right angles"):
        read_case(case(tmp_path, "image.nii", "mask.nii"))
