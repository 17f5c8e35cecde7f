"""Reads one segment of a DICOM segmentation (SEG).

Each frame is placed by its own position, so it does not matter how the frames are ordered or indexed, or whether empty
ones were left out. The layout is that of the standard's part 3, A.51 and C.7.6.16.
"""

from typing import Any

import numpy as np

from clinfw.core.errors import InputError
from clinfw.radiomics.pixels import stored_frames
from clinfw.radiomics.volumes import TOLERANCE, Volume, choose, indices_on_grid, plane_affine
from clinfw.stats.arrays import Array


def read_segment(dataset: Any, label: str | None, image: Volume) -> Volume:
    number = _segment_number(dataset, label)
    frames = list(range(int(dataset.get("NumberOfFrames") or 1)))
    if dataset.SegmentationType != "LABELMAP":
        frames = [frame for frame in frames if _segment_of(dataset, frame) == number]
    voxels = np.zeros(image.voxels.shape, bool)
    planes: list[Volume] = []
    for frame, stored in zip(frames, stored_frames(dataset, frames), strict=True):
        inside = _inside(dataset, stored, number)
        if inside.any():
            planes.append(Volume(inside[None], _affine(dataset, frame)))
            voxels[indices_on_grid(planes[-1], image)] = True
    if planes:
        _check_depth(planes, image)
    return Volume(voxels, image.affine, frame_of_reference=dataset.get("FrameOfReferenceUID"))


def _segment_number(dataset: Any, label: str | None) -> int:
    # A label map describes its background as a segment too.
    background = dataset.get("PixelPaddingValue", 0) if dataset.SegmentationType == "LABELMAP" else 0
    segments = [segment for segment in dataset.SegmentSequence if segment.SegmentNumber not in (0, background)]
    names = [segment.get("SegmentLabel", "") for segment in segments]
    if label and label not in names and label.isdigit():
        names = [str(segment.SegmentNumber) for segment in segments]
    return segments[choose(names, label)].SegmentNumber


def _inside(dataset: Any, stored: Array, number: int) -> Array:
    if dataset.SegmentationType == "LABELMAP":
        return stored == number
    whole = dataset.MaximumFractionalValue if dataset.SegmentationType == "FRACTIONAL" else 1
    if ((stored != 0) & (stored != whole)).any():
        raise InputError("the mask holds fractions of voxels, not a region.")
    return stored != 0


def _attribute(dataset: Any, frame: int, group: str, keyword: str) -> Any:
    """Any functional group may be given for each frame, or once for all of them."""
    per_frame = dataset.get("PerFrameFunctionalGroupsSequence", [])[frame : frame + 1]
    for groups in (*per_frame, *dataset.get("SharedFunctionalGroupsSequence", [])):
        if groups.get(group):
            return groups.get(group)[0].get(keyword)
    return None


def _required(dataset: Any, frame: int, group: str, keyword: str) -> Any:
    value = _attribute(dataset, frame, group, keyword)
    if value is None:
        raise InputError(f"frame {frame + 1} of the mask has no {keyword}, so it cannot be laid on the image.")
    return value


def _segment_of(dataset: Any, frame: int) -> int:
    return _required(dataset, frame, "SegmentIdentificationSequence", "ReferencedSegmentNumber")


def _affine(dataset: Any, frame: int) -> Array:
    position = _required(dataset, frame, "PlanePositionSequence", "ImagePositionPatient")
    orientation = _required(dataset, frame, "PlaneOrientationSequence", "ImageOrientationPatient")
    pixel_spacing = _required(dataset, frame, "PixelMeasuresSequence", "PixelSpacing")
    spacing, thickness = (
        _attribute(dataset, frame, "PixelMeasuresSequence", keyword)
        for keyword in ("SpacingBetweenSlices", "SliceThickness")
    )
    return plane_affine(position, orientation, [abs(spacing or thickness or 1), *pixel_spacing])


def _check_depth(planes: list[Volume], image: Volume) -> None:
    """Frames can each lie on a slice of the image, and still not make a region in it."""
    origins = image.indices(np.array([plane.affine[:3, 3] for plane in planes]))
    step = np.abs(image.indices(planes[0].positions(np.array([[1, 0, 0]]))) - origins[0])[0]
    gaps = np.diff(np.sort(np.round(origins[:, step.argmax()])))
    if (gaps == 0).any():
        raise InputError("the mask has several frames for one slice of the segment, such as phases. Keep one of them.")
    # Writers copy the spacing from the images, right or wrong, so frames on neighbouring slices outweigh it.
    if len(gaps) and gaps.min() > 1 and step.max() > 1 + TOLERANCE:
        raise InputError(
            f"the mask's slices ({planes[0].spacing[0]:.4g} mm) are thicker than the image's. "
            "If they belong together, resample the mask to the image."
        )
