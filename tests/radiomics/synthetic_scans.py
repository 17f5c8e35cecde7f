"""Writes synthetic scans. By default they are oblique and have oblong pixels, so that no two axes can be confused."""

import attrs
import numpy as np
import pytest

from clinfw.radiomics.cases import Case
from clinfw.radiomics.images import read_case

REASON = 'needs the extra "radiomics"'
pydicom, sitk = (pytest.importorskip(name, reason=REASON) for name in ("pydicom", "SimpleITK"))

FRAME = "1.2.3"
HU = np.random.default_rng(0).integers(-200, 300, (6, 10, 12))
REGION = np.zeros(HU.shape, bool)
REGION[[1, 2, 4], 2:7, 3:10] = True  # with a slice left out
REGION[2, 4, 5:7] = False  # and a hole


@attrs.frozen
class Grid:
    spacing: tuple = (3, 1.5, 0.5)  # between slices, rows and columns
    axes: tuple = ((0.36, -0.48, 0.8), (-0.48, 0.64, 0.6), (0.8, 0.6, 0))  # in the same order
    decimals: int = 3

    def position(self, *index):
        return ([-20, 10, 5] + np.multiply(index, self.spacing) @ np.array(self.axes)).round(self.decimals).tolist()


OBLIQUE = Grid()
AXIAL = Grid((1, 0.7, 0.7), ((0, 0, 1), (0, 1, 0), (1, 0, 0)))


def dataset(**fields):
    made = pydicom.Dataset()
    made.update(fields)
    return made


def save(made, path, syntax=pydicom.uid.ExplicitVRLittleEndian):
    made.SOPInstanceUID, made.file_meta = pydicom.uid.generate_uid(), pydicom.dataset.FileMetaDataset()
    made.file_meta.TransferSyntaxUID = syntax
    made.save_as(path, enforce_file_format=True)
    return pydicom.dcmread(path)


def write_series(folder, hu=HU, grid=OBLIQUE, changes=lambda level: {}):
    """A CT in `folder / "ct"`, whose file names are not in the slices' order. `changes` edits each slice's header."""
    (folder / "ct").mkdir()
    blank = "PatientID PatientName PatientBirthDate PatientSex AccessionNumber StudyID StudyDate StudyTime".split()
    common = dict.fromkeys(blank, "") | {
        **{"SOPClassUID": pydicom.uid.CTImageStorage, "Modality": "CT", "FrameOfReferenceUID": FRAME},
        **{"StudyInstanceUID": "1.2.4", "SeriesInstanceUID": "1.2.5", "RescaleSlope": 1, "RescaleIntercept": -1024},
        **{"ImageOrientationPatient": [*grid.axes[2], *grid.axes[1]], "PixelSpacing": list(grid.spacing[1:])},
        **{"SliceThickness": grid.spacing[0], "Rows": hu.shape[1], "Columns": hu.shape[2]},
        **{"SamplesPerPixel": 1, "PhotometricInterpretation": "MONOCHROME2"},
        **{"BitsAllocated": 16, "BitsStored": 16, "HighBit": 15, "PixelRepresentation": 0},
    }
    slices = []
    for level, name in enumerate(np.random.default_rng(0).permutation(len(hu))):
        pixels = (hu[level] + 1024).astype("<u2").tobytes()
        fields = common | {"ImagePositionPatient": grid.position(level, 0, 0), "PixelData": pixels} | changes(level)
        slices.append(save(dataset(**fields), folder / f"ct/{name}"))
    return slices


def write_itk(voxels, path, grid=OBLIQUE):
    image = sitk.GetImageFromArray(voxels.astype(np.int16))
    image.SetSpacing(grid.spacing[::-1])
    image.SetOrigin(grid.position(0, 0, 0))
    image.SetDirection(np.column_stack(grid.axes[::-1]).ravel().tolist())
    sitk.WriteImage(image, path)


def box(level, top, bottom, left, right):
    return [(level, top, left), (level, top, right), (level, bottom, right), (level, bottom, left)]


AROUND_REGION = [*(box(level, 1.6, 6.4, 2.6, 9.4) for level in (1, 2, 4)), box(2, 3.6, 4.4, 4.6, 6.4)]


def write_rtstruct(path, contours=AROUND_REGION, grid=OBLIQUE, frame=FRAME, **fields):
    """The structure "GTV" has the contours, whose vertices are indices of the grid. The structure "x" has none."""
    points = [[mm for vertex in contour for mm in grid.position(*vertex)] for contour in contours]
    closed = [dataset(ContourGeometricType="CLOSED_PLANAR", ContourData=data) for data in points]
    names = [
        dataset(ROINumber=i, ROIName=name, ReferencedFrameOfReferenceUID=frame) for i, name in [(3, "x"), (7, "GTV")]
    ]
    drawn = [dataset(ReferencedROINumber=7, ContourSequence=closed), dataset(ReferencedROINumber=3)]
    kind = {"SOPClassUID": pydicom.uid.RTStructureSetStorage, "Modality": "RTSTRUCT"}
    save(dataset(**kind, **fields, StructureSetROISequence=names, ROIContourSequence=drawn), path)


def case(folder, image, mask, label=None):
    return Case("a", folder / image, folder / mask, label)


def read_region(folder, mask, image="ct", label="GTV"):
    return read_case(case(folder, image, mask, label))[1]


def read_image(folder, image="ct", grid=OBLIQUE):
    """With a mask of the first voxel alone, which fits whatever the other slices are like."""
    write_itk(np.ones((1, 1, 1)), folder / "corner.nrrd", grid)
    return read_case(case(folder, image, "corner.nrrd"))[0]
