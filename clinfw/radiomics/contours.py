"""Fills the contours of one structure of a DICOM structure set (RTSTRUCT)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from clinfw.core.errors import InputError
from clinfw.radiomics.volumes import TOLERANCE, Volume, choose
from clinfw.stats.arrays import Array

# In voxels. A centre exactly on a line then counts on one side of a shape and not on the other, so nothing grows.
TIE_BREAK = np.array([1e-6, 1e-6 * np.pi])


def read_structure(dataset: Any, label: str | None, image: Volume) -> Volume:
    """The voxels whose centres lie inside the contours, or on a traced one. A contour within another is a hole."""
    structures = dataset.get("StructureSetROISequence", [])
    structure = structures[choose([structure.ROIName for structure in structures], label)]
    contours = [image.indices(points) for points in _closed_contours(dataset, structure.ROINumber)]
    if dataset.get("ManufacturerModelName") == "rt-utils":
        contours = _with_pixel_sides_mended(contours, image)
    for contour in contours:
        _check_on_a_slice(contour, image)
    return Volume(
        _fill(contours, image.voxels.shape), image.affine, frame_of_reference=structure.ReferencedFrameOfReferenceUID
    )


def _closed_contours(dataset: Any, number: int) -> list[Array]:
    return [
        np.array(contour.ContourData, float).reshape(-1, 3)
        for drawn in dataset.get("ROIContourSequence", [])
        if drawn.ReferencedROINumber == number
        for contour in drawn.get("ContourSequence", [])
        if contour.ContourGeometricType.startswith("CLOSED")  # points and open lines enclose nothing
    ]


def _with_pixel_sides_mended(contours: list[Array], image: Volume) -> list[Array]:
    """rt-utils 1.2 swaps the two sides of an oblong pixel. It writes only traced contours, which shows if it did."""
    ratio = image.spacing[1] / image.spacing[2]
    if abs(ratio - 1) * max(image.voxels.shape[1:]) <= TOLERANCE:
        return contours
    # The swap stretches them from the corner of the DICOM slice, and a NIfTI copy may start at another corner.
    if image.frame_of_reference is not None:
        mended = [contour * (1, ratio, 1 / ratio) for contour in contours]
        for reading in (mended, contours):
            if all(map(_is_traced, reading)):
                return reading
    raise InputError(
        "the mask was written by rt-utils, which misplaces contours where pixels are oblong. "
        "Give the DICOM series that it was written for, or the mask as NIfTI or NRRD."
    )


def _check_on_a_slice(contour: Array, image: Volume) -> None:
    outside = (contour < -0.5 - TOLERANCE).any() or (contour > np.array(image.voxels.shape) - 0.5 + TOLERANCE).any()
    level = round(contour[0, 0])
    if outside or np.abs(contour[:, 0] - level).max() > TOLERANCE:
        raise InputError("the mask's contours do not lie on the slices of the image. Were they drawn on it?")


def _is_traced(contour: Array) -> bool:
    """Whether it steps from centre to centre along rows, columns and diagonals, as the outline of a mask does."""
    centres = np.round(contour[:, 1:])
    down, across = np.abs(centres - np.roll(centres, 1, axis=0)).T
    on_centres = np.abs(contour[:, 1:] - centres).max() <= TOLERANCE
    return bool(on_centres and ((down == 0) | (across == 0) | (down == across)).all())


def _fill(contours: Sequence[Array], shape: tuple[int, ...]) -> Array:
    from skimage.draw import line, polygon2mask

    voxels = np.zeros(shape, bool)
    outlines = []
    for contour in contours:
        level, vertices = round(contour[0, 0]), contour[:, 1:]
        if _is_traced(contour):
            vertices = np.round(vertices).astype(int)
            outlines.append((level, vertices))
        voxels[level] ^= polygon2mask(shape[1:], vertices + TIE_BREAK)
    # Last, because the outline of a hole runs through voxels of the region too.
    for level, vertices in outlines:
        for start, end in zip(vertices, np.roll(vertices, 1, axis=0), strict=True):
            voxels[level][line(*start, *end)] = True
    return voxels
