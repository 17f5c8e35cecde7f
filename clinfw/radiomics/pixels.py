"""Decodes the pixels of a DICOM file.

This module is also a decoding plugin of pydicom. Of pydicom's own two for lossless JPEG, one is under the GPL, and the
other (GDCM) is built anew for each Python.
"""

import functools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from clinfw.core.errors import InputError
from clinfw.stats.arrays import Array

PLUGIN = "imagecodecs"
END_MARKER = b"\xff\xd9"  # of JPEG, JPEG-LS and JPEG 2000 alike
# The function of imagecodecs for each transfer syntax. pydicom itself decodes RLE and what is not compressed.
CODECS = {
    f"1.2.840.10008.1.2.4.{number}": function
    for function, numbers in [
        ("jpeg8_decode", (50, 51, 57, 70)),
        ("jpegls_decode", (80, 81)),
        ("jpeg2k_decode", (90, 91, 201, 202, 203)),
    ]
    for number in numbers
}


def stored_frames(dataset: Any, indices: Sequence[int]) -> Iterator[Array]:
    """The stored values of these frames, one at a time: a whole segmentation can take gigabytes."""
    from pydicom.pixels import pixel_array

    _add_plugin()
    syntax = dataset.file_meta.get("TransferSyntaxUID")
    plugin = PLUGIN if syntax in CODECS else ""
    try:
        if dataset.BitsAllocated == 1 and dataset.Rows * dataset.Columns % 8:
            # These frames start within a byte, and pydicom 3.0 then reads a single one too short.
            frames = pixel_array(dataset, decoding_plugin=plugin).reshape(-1, dataset.Rows, dataset.Columns)
            yield from (frames[index] for index in indices)
        else:
            yield from (pixel_array(dataset, index=index, decoding_plugin=plugin) for index in indices)
    except (AttributeError, RuntimeError, ValueError) as error:
        reason = str(error).strip().rpartition("\n")[2].strip()  # the lines before list pydicom's plugins
        raise InputError(
            f"the pixels of {Path(dataset.filename).name} ({syntax.name if syntax else 'no transfer syntax'}) "
            f"cannot be decoded: {reason}"
        ) from None


@functools.cache
def _add_plugin() -> None:
    from pydicom.pixels import get_decoder

    for syntax in CODECS:
        get_decoder(syntax).add_plugin(PLUGIN, (__name__, decode_frame.__name__))


def is_available(syntax: str) -> bool:
    """pydicom asks this of every plugin."""
    return syntax in CODECS


def decode_frame(encoded: bytes, runner: Any) -> bytes:
    """The frame's bits. pydicom gives them their sign, which JPEG and JPEG-LS do not record."""
    import imagecodecs

    if END_MARKER not in encoded:  # libjpeg would fill in the rest, and say nothing
        raise ValueError("the compressed data are cut short.")
    frame = getattr(imagecodecs, CODECS[runner.transfer_syntax])(encoded)
    if frame.shape != (runner.rows, runner.columns):
        raise ValueError("the compressed frame is not of the size that the header gives.")
    runner.set_option("bits_allocated", 8 * frame.itemsize)
    return frame.tobytes()
