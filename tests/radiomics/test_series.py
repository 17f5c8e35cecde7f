import attrs
import numpy as np
import pytest

from clinfw import InputError

from .synthetic_scans import AXIAL, HU, OBLIQUE, read_image, sitk, write_series

pytestmark = pytest.mark.slow
LONG = np.zeros((120, 10, 12), int)


def placed(index):
    return lambda level: {"ImagePositionPatient": AXIAL.position(*index(level))}


def tilted(degrees):
    return placed(lambda level: (level, level * np.tan(np.radians(degrees)) / 0.7, 0))


def only_slice_3(**fields):
    return lambda level: fields if level == 3 else {}


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        (tilted(2.5), "7.42 voxels, as with a gantry tilt"),  # 119 mm * tan(2.5 degrees) / 0.7 mm
        (tilted(0.1), "gantry tilt"),
        (tilted(20), "gantry tilt"),
        (placed(lambda level: (level, 0, level == 60)), "shift sideways by up to 1 voxels"),
        # Each gap is within 1% of the mean, but the middle slice is half a slice off.
        (placed(lambda level: (level + 0.016 * max(level - 60, 0), 0, 0)), "unevenly spaced, from 1 to 1.016 mm"),
        (placed(lambda level: (level + (level > 60), 0, 0)), "from 1 to 2 mm apart.*no slice missing"),
        (placed(lambda level: (level // 2, 0, 0)), "from 0 to 1 mm apart.*repeated"),
        (placed(lambda level: (0, 0, 0)), "one plane"),
        (only_slice_3(PixelSpacing=[0.7, 0.72]), "differ in pixel spacing"),
        (only_slice_3(ImageOrientationPatient=[1, 0, 0, 0, 0.9992, 0.04]), "in orientation"),
        (lambda level: {"ImageOrientationPatient": [1, 0, 0, 0.04, 0.9992, 0]}, "not at right angles"),
        (only_slice_3(SeriesInstanceUID="1.2.9"), "differ in SeriesInstanceUID"),
        (only_slice_3(PixelSpacing=None), "has no PixelSpacing"),
        (only_slice_3(PixelSpacing=[0, 0]), "impossible"),
        (only_slice_3(NumberOfFrames=2), "one slice a file"),
        (lambda level: {"SamplesPerPixel": 3}, "in colour"),
    ],
)
def test_slices_that_make_no_rectangular_grid_are_refused_by_name(tmp_path, changes, words):
    write_series(tmp_path, LONG, AXIAL, changes)
    with pytest.raises(InputError, match=words):
        read_image(tmp_path, grid=AXIAL)


def test_an_oblique_series_with_rounded_headers_is_read_as_itk_reads_it(tmp_path):
    turn = np.linalg.qr(np.random.default_rng(1).normal(size=(3, 3)))[0]
    across, down = turn[:2]
    grid = attrs.evolve(OBLIQUE, spacing=(0.625, 0.8, 0.7), axes=(np.cross(across, down), down, across), decimals=2)
    orientation = np.round([*across, *down], 5).tolist()
    hu = np.random.default_rng(0).integers(-200, 300, LONG.shape)
    write_series(tmp_path, hu, grid, lambda level: {"ImageOrientationPatient": orientation})
    volume = read_image(tmp_path, grid=grid)
    expected = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(tmp_path / "ct")))
    assert np.array_equal(volume.voxels, sitk.GetArrayFromImage(expected))
    assert volume.positions(np.array([119, 9, 11])) == pytest.approx(grid.position(119, 9, 11), abs=0.02)


def test_each_slice_has_its_own_rescaling(tmp_path):
    write_series(tmp_path, changes=only_slice_3(RescaleSlope=0.5, RescaleIntercept=-512))
    assert np.array_equal(read_image(tmp_path).voxels, HU * np.reshape([1, 1, 1, 0.5, 1, 1], (6, 1, 1)))


def test_a_lone_slice_is_as_deep_as_it_is_thick(tmp_path):
    write_series(tmp_path, HU[:1])
    assert read_image(tmp_path).spacing == pytest.approx([3, 1.5, 0.5])
