"""Voxels in space, and the checks that make a mask safe to lay on an image."""

import itertools
from collections.abc import Sequence

import attrs
import numpy as np

from clinfw.core.errors import InputError, listing
from clinfw.stats.arrays import Array

TOLERANCE = 0.1  # of a voxel: enough for positions that a header has rounded


@attrs.frozen(eq=False)
class Volume:
    voxels: Array  # by slice, row and column
    affine: Array  # from those indices to the patient's left, posterior and superior, in mm
    modality: str | None = None  # these two are known only of DICOM
    frame_of_reference: str | None = None

    @property
    def spacing(self) -> Array:
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    def indices(self, points: Array) -> Array:
        """Where points in the patient lie in this grid, a row for each."""
        return np.linalg.solve(self.affine[:3, :3], (points - self.affine[:3, 3]).T).T

    def positions(self, indices: Array) -> Array:
        return indices @ self.affine[:3, :3].T + self.affine[:3, 3]

    def describe(self) -> str:
        size, spacing = (" x ".join(f"{n:.4g}" for n in values[::-1]) for values in (self.voxels.shape, self.spacing))
        return f"{size} voxels of {spacing} mm from ({', '.join(f'{x:.5g}' for x in self.affine[:3, 3])})"


def plane_affine(position: Sequence[float], orientation: Sequence[float], spacing: Sequence[float]) -> Array:
    """The grid that starts at a DICOM plane. `spacing` is between slices, between rows and between columns."""
    across, down = np.array(orientation, float).reshape(2, 3)
    axes = np.column_stack([np.cross(across, down), down, across])
    lengths = np.linalg.norm(axes, axis=0)  # rounding leaves them a little off 1
    if not (lengths.all() and min(spacing) > 0):
        raise InputError("a DICOM header gives an orientation or a pixel spacing that is impossible.")
    affine = np.eye(4)
    affine[:3, :3] = axes / lengths * np.array(spacing, float)
    affine[:3, 3] = position
    return affine


def shear(axes: Array, shape: Sequence[int]) -> float:
    """How far, in voxels, one axis strays along another over the whole grid. `axes` has a step in each column."""
    products = axes.T @ axes
    stray_per_step = products / np.diag(products)[:, None] - np.eye(3)
    return float(np.abs(stray_per_step * (np.array(shape) - 1)).max())


def choose(regions: Sequence[str], label: str | None) -> int:
    """The place of the region that the label names. Only a lone region needs no label."""
    found = [i for i, name in enumerate(regions) if label in (None, name)]
    if len(found) == 1:
        return found[0]
    if not regions:
        raise InputError("the mask is empty.")
    if label is None:
        raise InputError(f"the mask has several labels, {listing(regions)}. Name one in a `label` column.")
    raise InputError(f'the mask has {"more than one" if found else "no"} label "{label}". It has {listing(regions)}.')


def labelled(mask: Volume, label: str | None) -> Volume:
    """One region of a mask whose voxels hold label numbers."""
    values = np.unique(mask.voxels[mask.voxels != 0])
    if not ((values > 0) & (values == np.round(values)) & np.isfinite(values)).all():
        raise InputError("the mask has negative or fractional values, not labels. Is it an image or a probability map?")
    chosen = choose([str(int(value)) for value in values], label and label.removesuffix(".0"))
    return attrs.evolve(mask, voxels=mask.voxels == values[chosen])


def on_grid(mask: Volume, image: Volume) -> Array:
    """The mask in the image's grid."""
    placed = np.zeros(image.voxels.shape, bool)
    placed[indices_on_grid(mask, image)] = True
    return placed


def indices_on_grid(mask: Volume, image: Volume) -> tuple[Array, ...]:
    """The image's voxels in the mask. That may be cropped or have its axes turned, but is never interpolated."""
    shape = np.array(mask.voxels.shape)
    corners = np.array(list(itertools.product(*((0, n - 1) for n in shape))))
    exact = image.indices(mask.positions(corners))
    landed = np.round(exact)
    # Corners 4, 2 and 1 end the three edges from corner 0. Each must run along one axis, a voxel for a voxel.
    edges = np.abs(landed[[4, 2, 1]] - landed[0])
    parallel = (edges.sum(axis=1) == shape - 1).all() and (edges.max(axis=1) == shape - 1).all()
    inside = (landed >= 0).all() and (landed < image.voxels.shape).all()
    if not (parallel and inside and np.abs(exact - landed).max() <= TOLERANCE):
        raise InputError(
            f"the mask ({mask.describe()}) is not on the grid of the image ({image.describe()}): their size, "
            "spacing, origin or direction differ. If they belong together, resample the mask to the image."
        )
    return tuple(np.round(image.indices(mask.positions(np.argwhere(mask.voxels)))).astype(int).T)


def around(region: Array, spacing: Array, margin: float) -> tuple[slice, ...]:
    """The box that holds the region and a margin in mm."""
    where, extra = np.argwhere(region), np.ceil(margin / spacing).astype(int)
    return tuple(map(slice, np.maximum(where.min(axis=0) - extra, 0), where.max(axis=0) + extra + 1))
