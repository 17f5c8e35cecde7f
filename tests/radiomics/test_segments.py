"""highdicom writes the segmentations, which are then rearranged as the standard allows."""

import copy

import numpy as np
import pytest

from clinfw import InputError

from .synthetic_scans import HU, OBLIQUE, REGION, dataset, pydicom, read_region, write_itk, write_series

pytestmark = pytest.mark.slow
highdicom = pytest.importorskip("highdicom", reason='needs the extra "dev"')
GROUPS = ("PlaneOrientationSequence", "PixelMeasuresSequence")


def write_seg(folder, regions=None, kind="BINARY", edit=None, **options):
    """A series, and the file "seg" with a segment for each of the named regions."""
    regions = regions or {"x": ~REGION, "GTV": REGION}
    pixels = np.stack(list(regions.values()), axis=-1)
    slices = write_series(folder, np.zeros(pixels.shape[:3], int))
    tissue = pydicom.sr.codedict.codes.SCT.Tissue
    segments = [
        highdicom.seg.SegmentDescription(i, name, tissue, tissue, "MANUAL") for i, name in enumerate(regions, 1)
    ]
    identity = ("1.2.6", 1, "1.2.7", 1, *"abcd")
    highdicom.seg.Segmentation(slices, pixels, kind, segments, *identity, **options).save_as(folder / "seg")
    if edit:
        seg = pydicom.dcmread(folder / "seg")
        edit(seg)
        seg.save_as(folder / "seg")


def frames(seg):
    return seg.PerFrameFunctionalGroupsSequence


def shared(seg):
    return seg.SharedFunctionalGroupsSequence[0]


def set_pixels(seg, pixels):
    seg.NumberOfFrames, seg.Rows, seg.Columns = pixels.shape
    seg.PixelData = pydicom.pixels.pack_bits(pixels.ravel())


def index_by_position(seg):
    seg.DimensionIndexSequence = seg.DimensionIndexSequence[-1:]
    for frame in frames(seg):
        content = frame.FrameContentSequence[0]
        content.DimensionIndexValues = content.DimensionIndexValues[-1]


def share_the_segment(seg):
    index_by_position(seg)
    shared(seg).SegmentIdentificationSequence = [dataset(ReferencedSegmentNumber=1)]
    for frame in frames(seg):
        frame.pop("SegmentIdentificationSequence", None)


def repeat_the_geometry(seg):
    for group in map(shared(seg).pop, GROUPS):
        for frame in frames(seg):
            frame.add(copy.deepcopy(group))


def shuffle(seg):
    order = np.random.default_rng(0).permutation(seg.NumberOfFrames)
    set_pixels(seg, seg.pixel_array[order])
    seg.PerFrameFunctionalGroupsSequence = [frames(seg)[i] for i in order]


def crop_and_flip(seg):
    """Frames of 7 x 9 bits, which start within a byte. Their first row is the image's row 7."""
    set_pixels(seg, seg.pixel_array[:, 7:0:-1, 2:11])
    shared(seg).PlaneOrientationSequence[0].ImageOrientationPatient = [*OBLIQUE.axes[2], *-np.array(OBLIQUE.axes[1])]
    shift = np.subtract(OBLIQUE.position(0, 7, 2), OBLIQUE.position(0, 0, 0))
    for frame in frames(seg):
        plane = frame.PlanePositionSequence[0]
        plane.ImagePositionPatient = (plane.ImagePositionPatient + shift).round(3).tolist()


def spaced(mm):
    return lambda seg: shared(seg).PixelMeasuresSequence[0].update({"SpacingBetweenSlices": mm})


LAYOUTS = {
    "as written": {},
    "indexed by position": {"edit": index_by_position},
    "one shared segment": {"regions": {"GTV": REGION}, "edit": share_the_segment},
    "no index": {"edit": lambda seg: seg.pop("DimensionIndexSequence")},
    "geometry for each frame": {"edit": repeat_the_geometry},
    "shuffled": {"edit": shuffle},
    "cropped and flipped": {"edit": crop_and_flip},
    "no spacing": {"edit": spaced(None)},
    "a wrong spacing": {"edit": spaced(5)},
    "with empty frames": {"omit_empty_frames": False},
    "overlapping": {"regions": {"x": np.ones_like(REGION), "GTV": REGION}},
    "implicit VR": {"transfer_syntax_uid": pydicom.uid.ImplicitVRLittleEndian},
    "whole fractions": {"kind": "FRACTIONAL"},
    "label map": {"kind": "LABELMAP"},
    "label map in RLE": {"kind": "LABELMAP", "transfer_syntax_uid": pydicom.uid.RLELossless},
    "label map in JPEG-LS": {"kind": "LABELMAP", "transfer_syntax_uid": pydicom.uid.JPEGLSLossless},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_region(tmp_path, layout):
    write_seg(tmp_path, **LAYOUTS[layout])
    assert np.array_equal(read_region(tmp_path, "seg"), REGION)


def test_a_segment_is_found_by_its_number_and_laid_on_a_nifti_copy(tmp_path):
    write_seg(tmp_path)
    write_itk(HU, tmp_path / "image.nii")
    assert np.array_equal(read_region(tmp_path, "seg", "image.nii", "2"), REGION)


@pytest.mark.parametrize("levels", [[2], [0, 2, 5]])
def test_frames_need_no_neighbours(tmp_path, levels):
    region = np.zeros_like(REGION)
    region[levels] = REGION[2]
    write_seg(tmp_path, {"GTV": region}, edit=spaced(None))
    assert np.array_equal(read_region(tmp_path, "seg", label=None), region)


def position_of_frame_2(*index):
    plane = [dataset(ImagePositionPatient=OBLIQUE.position(*index))]
    return lambda seg: frames(seg)[1].update({"PlanePositionSequence": plane})


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"edit": position_of_frame_2(2, 0.5, 0)}, "not on the grid"),
        ({"edit": position_of_frame_2(2.5, 0, 0)}, "not on the grid"),
        ({"edit": position_of_frame_2(4, 0, 0)}, "several frames for one slice"),
        ({"edit": lambda seg: frames(seg)[1].pop("PlanePositionSequence")}, "frame 2 .* no ImagePositionPatient"),
        ({"regions": {"GTV": REGION & (np.arange(6) != 1)[:, None, None]}, "edit": spaced(6)}, "6 mm.* are thicker"),
        ({"regions": {"GTV": REGION * 0.5}, "kind": "FRACTIONAL"}, "fractions of voxels"),
        ({"regions": {"x": REGION, "GTV": np.zeros_like(REGION)}}, "the mask is empty"),
        ({"edit": lambda seg: seg.update({"FrameOfReferenceUID": "9.9"})}, "another scan"),
    ],
)
def test_unusable_segmentations(tmp_path, options, words):
    write_seg(tmp_path, **{"regions": {"GTV": REGION}} | options)
    with pytest.raises(InputError, match=words):
        read_region(tmp_path, "seg")
