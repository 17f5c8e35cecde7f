"""Stacks the slices of a DICOM series, if they lie on a rectangular grid.

MIRP's own reader is not used: it swaps the two sides of an oblong pixel.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from clinfw.core.errors import InputError
from clinfw.radiomics.pixels import stored_frames
from clinfw.radiomics.volumes import TOLERANCE, Volume, plane_affine
from clinfw.stats.arrays import Array

MODALITIES = {"CT": "ct", "MR": "mr", "PT": "pet"}
SHARED = ("SeriesInstanceUID", "FrameOfReferenceUID", "Rows", "Columns")


def files_in(path: Path) -> list[Path]:
    """The file, or those that the folder holds itself."""
    return sorted(entry for entry in path.iterdir() if entry.is_file()) if path.is_dir() else [path]


def read_series(folder: Path) -> Volume:
    from pydicom.pixels import apply_modality_lut

    slices = _slices_in(folder)
    # In the order that ITK gives them, so that a series and its NIfTI copy are resampled and filtered alike.
    normal = _affine(slices[0])[:3, 0]
    slices.sort(key=lambda dataset: normal @ _affine(dataset)[:3, 3])
    first = slices[0]
    voxels = np.empty((len(slices), first.Rows, first.Columns))
    modality = MODALITIES.get(first.Modality, first.Modality)
    volume = Volume(voxels, _affine(first, _slice_spacing(slices, normal)), modality, first.get("FrameOfReferenceUID"))
    _check_grid(slices, volume)
    for level, dataset in enumerate(slices):
        (stored,) = stored_frames(dataset, [0])
        voxels[level] = apply_modality_lut(stored, dataset)
    return volume


def _slices_in(folder: Path) -> list[Any]:
    import pydicom.misc

    datasets = [pydicom.dcmread(path) for path in files_in(folder) if pydicom.misc.is_dicom(path)]
    placed = [dataset for dataset in datasets if "ImagePositionPatient" in dataset]
    slices = [dataset for dataset in placed if dataset.Modality not in ("SEG", "RTDOSE")]
    if not slices or any((dataset.get("NumberOfFrames") or 1) > 1 for dataset in slices):
        raise InputError(f"the folder {folder.name} holds no DICOM series with one slice a file.")
    for keyword in SHARED:
        if len({dataset.get(keyword) for dataset in slices}) > 1:
            raise InputError(f"the folder {folder.name} must hold one series, but its slices differ in {keyword}.")
    for keyword in ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing"):
        if not all(dataset.get(keyword) for dataset in slices):
            raise InputError(f"a slice in the folder {folder.name} has no {keyword}, so it cannot be placed.")
    if slices[0].get("SamplesPerPixel", 1) != 1:
        raise InputError(f"the series in the folder {folder.name} is in colour. It must have one value a voxel.")
    if slices[0].Modality == "PT" and slices[0].get("Units") != "GML":
        raise InputError("the PET series is not in SUV. Convert it to SUV, and save it as NIfTI or NRRD.")
    return slices


def _affine(dataset: Any, slice_spacing: float = 1) -> Array:
    spacing = [slice_spacing, *dataset.PixelSpacing]
    return plane_affine(dataset.ImagePositionPatient, dataset.ImageOrientationPatient, spacing)


def _slice_spacing(slices: Sequence[Any], normal: Array) -> float:
    if len(slices) == 1:
        spacing = abs(slices[0].get("SpacingBetweenSlices") or slices[0].get("SliceThickness") or 0)
    else:
        spacing = normal @ (_affine(slices[-1]) - _affine(slices[0]))[:3, 3] / (len(slices) - 1)
    if spacing < 1e-3:
        raise InputError("the series has no depth: its slices lie in one plane, or its only slice has no thickness.")
    return float(spacing)


def _check_grid(slices: Sequence[Any], volume: Volume) -> None:
    """Compare each slice's own header with the grid. Errors too small to see between neighbours can add up."""
    _, rows, columns = volume.voxels.shape
    corners = np.array([[0, 0, 0], [0, rows - 1, 0], [0, 0, columns - 1], [0, rows - 1, columns - 1]])
    affines = np.array([_affine(dataset) for dataset in slices])
    edges = np.array([volume.indices(corners @ affine[:3, :3].T + volume.affine[:3, 3]) for affine in affines])
    if np.abs(edges - corners).max() > TOLERANCE:
        raise InputError("the slices of the series differ in pixel spacing or in orientation.")

    origins = volume.indices(affines[:, :3, 3])
    if np.abs(origins[:, 0] - np.arange(len(slices))).max() > TOLERANCE:
        gaps = np.diff(origins[:, 0]) * volume.spacing[0]
        raise InputError(
            f"the slices are unevenly spaced, from {gaps.min():.4g} to {gaps.max():.4g} mm apart. "
            "The folder must hold one series with no slice missing or repeated."
        )
    if (drift := np.abs(origins[:, 1:]).max()) > TOLERANCE:
        raise InputError(
            f"the slices are not stacked squarely: they shift sideways by up to {drift:.3g} voxels, as with a "
            "gantry tilt. Resample the image and the mask to a rectangular grid, and save them as NIfTI or NRRD."
        )
