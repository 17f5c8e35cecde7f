import attrs
import numpy as np
import pytest

from clinfw import InputError

from .synthetic_scans import (
    AROUND_REGION,
    AXIAL,
    OBLIQUE,
    REGION,
    box,
    read_region,
    write_itk,
    write_rtstruct,
    write_series,
)

pytestmark = pytest.mark.slow
SHAPE = (6, 14, 14)
GRIDS = {
    "axial": AXIAL,
    "oblique": OBLIQUE,
    "two decimals": attrs.evolve(OBLIQUE, spacing=(2.5, 0.683594, 0.683594), decimals=2),
    "one decimal": attrs.evolve(AXIAL, spacing=(2.5, 0.976562, 0.976562), decimals=1),
}
# Holes, an island with a hole of its own, parts one voxel wide, and a lone voxel.
MASK = """
    ..............
    .#########..#.
    .#.....###....
    .#.###.#.#..#.
    .#.#.#.###.#..
    .#.###.####...
    .#.....#..#...
    .#######..###.
"""
# The rows and columns of rt_utils.image_helper.find_mask_contours(mask, True), in rt-utils 1.2.7.
TRACED = [
    [(1, 12)],
    [
        *[(1, 1), (7, 1), (7, 7), (6, 7), (5, 8), (5, 9), (6, 10), (7, 10)],
        *[(7, 12), (7, 11), (6, 10), (5, 10), (3, 12), (5, 10), (4, 9), (1, 9)],
    ],
    [(3, 7), (2, 8), (3, 9), (4, 8)],
    [(2, 1), (1, 2), (1, 6), (2, 7), (6, 7), (7, 6), (7, 2), (6, 1)],
    [(3, 3), (5, 3), (5, 5), (3, 5)],
    [(4, 3), (3, 4), (4, 5), (5, 4)],
]
# What its create_pin_hole_mask makes of a square with a hole of 3 x 3, and the contour of that.
CUT_MASK = """
    ..............
    .###...######.
    .###...######.
    .###...######.
    .###...######.
    .###...######.
    .###.....####.
    .####....####.
    .#####...####.
    .############.
    .############.
    .############.
    .############.
"""
CUT_TRACED = [
    [(1, 1), (12, 1), (12, 12), (1, 12), (1, 7), (5, 7), (5, 8), (6, 9), (8, 9), (9, 8), (9, 6), (6, 3), (1, 3)]
]


def on_slice_2(outlines):
    return [[(2, *vertex) for vertex in outline] for outline in outlines]


def drawn(picture):
    rows = [[mark == "#" for mark in row] for row in picture.split()]
    region = np.zeros(SHAPE, bool)
    region[2, : len(rows)] = rows
    return region


def filled(folder, contours, grid=AXIAL, shape=SHAPE):
    write_series(folder, np.zeros(shape, int), grid)
    write_rtstruct(folder / "rt", contours, grid)
    return read_region(folder, "rt")


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize(("picture", "outlines"), [(MASK, TRACED), (CUT_MASK, CUT_TRACED)], ids=["holes", "pin hole"])
def test_contours_through_voxel_centres_give_back_their_mask(tmp_path, grid, picture, outlines):
    assert np.array_equal(filled(tmp_path, on_slice_2(outlines), GRIDS[grid]), drawn(picture))


def test_a_traced_contour_may_run_along_the_border_and_beside_a_freehand_one(tmp_path):
    region = filled(tmp_path, [box(0, 0, 13, 0, 13), box(1, 0.3, 2.8, 0.3, 2.8)], OBLIQUE)
    assert region.sum(axis=(1, 2)).tolist() == [14 * 14, 2 * 2, 0, 0, 0, 0]


@pytest.mark.parametrize("grid", GRIDS)
def test_contours_along_voxel_edges_do_not_grow(tmp_path, grid):
    contours = [*(box(level, 1.5, 6.5, 2.5, 9.5) for level in (1, 2, 4)), box(2, 3.5, 4.5, 4.5, 6.5)]
    assert np.array_equal(filled(tmp_path, contours, GRIDS[grid], REGION.shape), REGION)


def test_a_freehand_contour_holds_just_the_centres_within_it(tmp_path):
    angles = np.linspace(0, 2 * np.pi, 400, endpoint=False)
    radius = 4.97  # twelve centres lie 0.03 outside
    circle = zip(6 + radius * np.sin(angles), 7 + radius * np.cos(angles), strict=True)
    rows, columns = np.ogrid[:14, :14]
    assert np.array_equal(filled(tmp_path, on_slice_2([circle]), OBLIQUE)[2], np.hypot(rows - 6, columns - 7) < radius)


@pytest.mark.parametrize(
    ("outline", "area"),
    [
        ([(1.5, 5.5), (5.5, 9.5), (9.5, 5.5), (5.5, 1.5)], 32),
        ([(1, 1), (3, 9), (9, 11), (7, 3)], 44),
        ([(2, 1.5), (2, 6.5), (6, 6.5), (6, 1.5)], 20),
    ],
    ids=["from corner to corner", "vertices on centres", "sides on centres"],
)
def test_a_drawn_line_that_crosses_centres_keeps_the_area(tmp_path, outline, area):
    exact = attrs.evolve(AXIAL, spacing=(1, 1, 1))
    assert filled(tmp_path, on_slice_2([outline]), exact).sum() == area


@pytest.mark.parametrize("swapped", [True, False])
def test_the_oblong_pixels_of_rt_utils(tmp_path, swapped):
    write_series(tmp_path, np.zeros(SHAPE, int))
    as_written = attrs.evolve(OBLIQUE, spacing=(3, 0.5, 1.5)) if swapped else OBLIQUE
    write_rtstruct(tmp_path / "rt", on_slice_2(TRACED), as_written, ManufacturerModelName="rt-utils")
    assert np.array_equal(read_region(tmp_path, "rt"), drawn(MASK))
    write_itk(np.zeros(SHAPE), tmp_path / "image.nii")
    with pytest.raises(InputError, match="where pixels are oblong"):
        read_region(tmp_path, "rt", "image.nii")


def shifted(slices):
    return [np.add(contour, (slices, 0, 0)) for contour in AROUND_REGION]


@pytest.mark.parametrize(
    ("options", "label", "words"),
    [
        ({}, None, 'several labels, "x", "GTV"'),
        ({}, "x", "the mask is empty"),
        ({"frame": "9.9"}, "GTV", "another scan"),
        ({"contours": shifted(0.5)}, "GTV", "do not lie on the slices"),
        ({"contours": shifted(-2)}, "GTV", "do not lie on the slices"),
    ],
)
def test_unusable_structure_sets(tmp_path, options, label, words):
    write_series(tmp_path)
    write_rtstruct(tmp_path / "rt", **options)
    with pytest.raises(InputError, match=words):
        read_region(tmp_path, "rt", label=label)
