"""Reads a case's image and mask, in the same way for every engine."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from clinfw.core.errors import InputError
from clinfw.radiomics.cases import Case
from clinfw.radiomics.contours import read_structure
from clinfw.radiomics.segments import read_segment
from clinfw.radiomics.series import read_series
from clinfw.radiomics.volumes import TOLERANCE, Volume, labelled, on_grid, shear
from clinfw.stats.arrays import Array

SUFFIXES = (".nii", ".nii.gz", ".nrrd")
SHEARED = (
    "the axes of {} are not at right angles, as after a gantry tilt. "
    "Resample the image and the mask to a rectangular grid."
)


def read_case(case: Case) -> tuple[Volume, Array]:
    """The image, and which of its voxels are in the region."""
    if case.mask.is_dir():
        raise InputError("the mask is a folder. Name one file: NIfTI, NRRD, DICOM SEG or RTSTRUCT.")
    image = read_series(case.image) if case.image.is_dir() else _read_file(case.image)
    # A sheared mask needs no such check: it is not on the image's grid.
    if shear(image.affine[:3, :3], image.voxels.shape) > TOLERANCE:
        raise InputError(SHEARED.format(case.image.name))
    if not np.isfinite(image.voxels).all():
        raise InputError("the image has voxels that are not finite numbers, which filters would spread. Fill them in.")
    if case.mask.name.lower().endswith(SUFFIXES):
        mask = labelled(_read_file(case.mask), case.label)
    else:
        mask = _read_dicom_mask(case.mask, case.label, image)
    if not mask.voxels.any():
        raise InputError("the mask is empty.")
    return image, on_grid(mask, image)


def _read_dicom_mask(path: Path, label: str | None, image: Volume) -> Volume:
    import pydicom.misc

    dataset = pydicom.dcmread(path) if pydicom.misc.is_dicom(path) else None
    if dataset is None or dataset.get("Modality") not in ("SEG", "RTSTRUCT"):
        raise InputError(f"the mask {path.name} is not NIfTI, NRRD, DICOM SEG or RTSTRUCT.")
    mask = (read_segment if dataset.Modality == "SEG" else read_structure)(dataset, label, image)
    if image.frame_of_reference not in (None, mask.frame_of_reference):
        raise InputError("the mask was drawn on another scan: its frame of reference is not the image's.")
    return mask


def _read_file(path: Path) -> Volume:
    import SimpleITK

    if not path.name.lower().endswith(SUFFIXES):
        raise InputError(f"{path.name} is not a {', '.join(SUFFIXES)} file. For a DICOM series, name its folder.")
    with path.open("rb") as file:
        # A change to such voxels would go unseen, and an old result would be reused.
        if re.match(rb"NRRD.*\n(.+\n)*?data ?file:", file.read(100_000)):
            raise InputError(f"{path.name} keeps its voxels in another file. Save it as one file.")
    try:
        image = SimpleITK.ReadImage(str(path))
    except RuntimeError as error:  # its first lines give a place in ITK's source
        if "orthonormal" in str(error):
            raise InputError(SHEARED.format(path.name)) from None
        raise OSError(f"{path.name} could not be read: {str(error).strip().splitlines()[-1]}") from None
    if image.GetDimension() != 3 or image.GetNumberOfComponentsPerPixel() != 1:
        raise InputError(f"{path.name} is not one 3D volume with one value a voxel.")
    if _sform_is_sheared(image):
        raise InputError(SHEARED.format(path.name))
    affine = np.eye(4)
    affine[:3, :3] = (np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing())[:, ::-1]
    affine[:3, 3] = image.GetOrigin()
    return Volume(SimpleITK.GetArrayFromImage(image), affine)


def _sform_is_sheared(image: Any) -> bool:
    """Of NIfTI's two grids, only the sform can hold a shear. ITK then takes the qform, which leaves the shear out."""
    if not image.HasMetaDataKey("srow_x") or image.GetMetaData("sform_code") == "0":
        return False
    axes = np.array([image.GetMetaData(f"srow_{axis}").split()[:3] for axis in "xyz"], float)
    return bool(axes.any(axis=0).all()) and shear(axes, image.GetSize()) > TOLERANCE
