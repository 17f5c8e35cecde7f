"""The compressed slices are written by GDCM, within SimpleITK, and by pydicom's encoders."""

import numpy as np
import pytest

from clinfw import InputError

from .synthetic_scans import AXIAL, pydicom, read_image, save, sitk, write_series

pytestmark = pytest.mark.slow
UID = pydicom.uid
SYNTAXES = [UID.JPEGLossless, UID.JPEGLosslessSV1, UID.JPEGLSLossless, UID.JPEG2000Lossless, UID.RLELossless]


def only_frame(dataset):
    return next(pydicom.encaps.generate_frames(dataset.PixelData, number_of_frames=1))


def encode(stored, bits, syntax, folder):
    """One frame of 16-bit values, of which only the lowest `bits` are kept."""
    patterns = stored.view("u2") & (2**bits - 1)
    if syntax in (UID.RLELossless, UID.JPEGLSLossless):
        encoder = pydicom.pixels.get_encoder(syntax)
        if not encoder.is_available:
            pytest.skip('needs the extra "test", for an encoder')
        layout = {"rows": 40, "columns": 48, "samples_per_pixel": 1, "number_of_frames": 1, "pixel_representation": 0}
        depth = {"bits_allocated": 16, "bits_stored": bits, "photometric_interpretation": "MONOCHROME2"}
        return encoder.encode(patterns, **layout, **depth)
    compressor = "JPEG2000" if syntax == UID.JPEG2000Lossless else "JPEG"
    image = sitk.GetImageFromArray(stored if compressor != "JPEG" else patterns)
    sitk.WriteImage(image, folder / "encoded.dcm", useCompression=True, compressor=compressor)
    written = pydicom.dcmread(folder / "encoded.dcm")
    # Every stream of the syntax ending in .70 is also valid in the one ending in .57.
    assert written.file_meta.TransferSyntaxUID == (UID.JPEGLosslessSV1 if compressor == "JPEG" else syntax)
    return only_frame(written)


def write_compressed(folder, syntax, bits=16, signed=False, damage=lambda frame: frame):
    """Returns the stored values, which span all that the bits can hold."""
    lowest = -(2 ** (bits - 1)) if signed else 0
    stored = np.random.default_rng(0).integers(lowest, lowest + 2**bits, (2, 40, 48)).astype("i2" if signed else "u2")
    stored[:, 10:] = stored[:, :1, :1]  # GDCM has no room for a frame that compression makes larger
    stored[:, 0, :2] = lowest, lowest + 2**bits - 1
    for level, dataset in enumerate(write_series(folder, stored.astype(int), AXIAL)):
        dataset.update({"BitsStored": bits, "HighBit": bits - 1, "PixelRepresentation": int(signed)})
        dataset.PixelData = pydicom.encaps.encapsulate([damage(encode(stored[level], bits, syntax, folder))])
        dataset["PixelData"].VR = "OB"
        save(dataset, dataset.filename, syntax)
    return stored.astype(int)


@pytest.mark.parametrize("signed", [False, True], ids=["unsigned", "signed"])
@pytest.mark.parametrize("bits", [12, 16])
@pytest.mark.parametrize("syntax", SYNTAXES, ids=lambda syntax: syntax.keyword)
def test_lossless_compression_gives_back_every_value(tmp_path, syntax, bits, signed):
    stored = write_compressed(tmp_path, syntax, bits, signed)
    assert np.array_equal(read_image(tmp_path, grid=AXIAL).voxels, stored - 1024)


@pytest.mark.parametrize("syntax", SYNTAXES, ids=lambda syntax: syntax.keyword)
def test_a_frame_that_is_cut_short_is_refused(tmp_path, syntax):
    write_compressed(tmp_path, syntax, damage=lambda frame: frame[: len(frame) // 2])
    with pytest.raises(InputError, match=r"cannot be decoded: .*(cut short|expected amount)") as refusal:
        read_image(tmp_path, grid=AXIAL)
    assert syntax.name in str(refusal.value)


def test_a_frame_of_another_shape_than_its_header_is_refused(tmp_path):
    write_compressed(tmp_path, UID.JPEGLosslessSV1)
    for path in (tmp_path / "ct").iterdir():
        dataset = pydicom.dcmread(path)
        dataset.Rows, dataset.Columns = dataset.Columns, dataset.Rows
        dataset.save_as(path)
    with pytest.raises(InputError, match="not of the size that the header gives"):
        read_image(tmp_path, grid=AXIAL)


def test_a_compression_without_a_decoder_is_named(tmp_path):
    write_compressed(tmp_path, UID.MPEG2MPML)
    with pytest.raises(InputError, match=r"\(MPEG2 Main Profile / Main Level\) cannot be decoded: .* not supported"):
        read_image(tmp_path, grid=AXIAL)
