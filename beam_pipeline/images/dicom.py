"""Decodes DICOM with pydicom, and applies the standard's steps for gray images in their order.

First the modality transform gives physical units. Then the VOI table, or else the first window,
chooses what is shown. MONOCHROME1 is inverted last, by `to_depth`.
"""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beam_pipeline.core import limits
from beam_pipeline.core.errors import Rejected
from beam_pipeline.images.arrays import with_channel_axis
from beam_pipeline.images.bit_depth import Samples
from beam_pipeline.images.formats import (
    NO_DICOM_CODEC,
    NO_DICOM_DECODER,
    ImageHeader,
    check_size,
    has_dicom_decoder,
    rejecting,
)

_NO_WINDOW_NOTE = (
    "of DICOM without a window, so that all possible values are shown (give --value-range LOW,HIGH)"
)
_PIXEL_ELEMENTS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
_WHITE = 65535


@contextmanager
def _opened(data: bytes) -> Iterator[Any]:
    """Yields a file's data set, once it is known to hold one image of a bounded size."""
    if not has_dicom_decoder():
        raise Rejected(NO_DICOM_DECODER)
    import pydicom

    with rejecting("dicom"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # they are of header fields, and may quote a patient's
        dataset = pydicom.dcmread(io.BytesIO(data))
        if not any(name in dataset for name in _PIXEL_ELEMENTS):
            raise Rejected("the DICOM file holds no image")
        if (frames := int(dataset.get("NumberOfFrames") or 1)) > 1:
            raise Rejected(f"the DICOM file has {frames:,} frames; choose one with decode=")
        check_size(dataset.Columns, dataset.Rows)
        if _num_bytes(dataset) > limits.MAX_SAMPLE_BYTES:
            raise Rejected(f"the DICOM file's samples take over {limits.MAX_SAMPLE_BYTES:,} bytes")
        yield dataset


def _num_bytes(dataset: Any) -> int:
    """Returns the memory of the decoded image, whose values become float64."""
    return int(8 * dataset.Columns * dataset.Rows * dataset.get("SamplesPerPixel", 1))


def read_header(data: bytes) -> ImageHeader:
    with _opened(data) as dataset:
        bits = int(dataset.BitsAllocated)
        return ImageHeader(dataset.Columns, dataset.Rows, bits, _num_bytes(dataset))


def read_samples(data: bytes) -> Samples:
    """Returns a colour image as RGB, or a gray one in its modality's units, with its window."""
    with _opened(data) as dataset:
        from pydicom.pixels import apply_color_lut

        stored = _stored_values(dataset)
        if dataset.PhotometricInterpretation == "PALETTE COLOR":
            colors = apply_color_lut(stored, dataset)
            return Samples(colors, int(np.iinfo(colors.dtype).max))
        if stored.ndim == 3:
            has_known_range = stored.dtype.kind == "u" and dataset.BitsStored <= 16
            return Samples(stored, 2**dataset.BitsStored - 1 if has_known_range else None)
        return _gray_samples(dataset, with_channel_axis(stored))


def _stored_values(dataset: Any) -> NDArray[Any]:
    from pydicom.pixels import get_decoder

    syntax = dataset.file_meta.TransferSyntaxUID
    try:
        is_decodable = get_decoder(syntax).is_available
    except NotImplementedError:
        raise Rejected(f"the DICOM file is in {syntax.name}, which pydicom cannot decode") from None
    if not is_decodable:
        raise Rejected(f"{NO_DICOM_CODEC} {syntax.name}; {_codec_advice(syntax.name)}")
    try:
        values: NDArray[Any] = dataset.pixel_array
    except RuntimeError as error:  # every installed codec has declined or failed
        cause = " ".join(str(error).split())
        raise Rejected(f"the DICOM file's {syntax.name} cannot be decoded: {cause}") from None
    return values


def _codec_advice(syntax_name: str) -> str:
    if "JPEG-LS" in syntax_name:
        return "install pyjpegls"
    if "2000" in syntax_name:
        return "install pylibjpeg and pylibjpeg-openjpeg"
    return "install python-gdcm, or pylibjpeg and pylibjpeg-libjpeg"


def _gray_samples(dataset: Any, stored: NDArray[Any]) -> Samples:

    modality = _holder_of(dataset, "PixelValueTransformationSequence")
    values = _in_modality_units(modality, stored)
    model = "negative" if dataset.PhotometricInterpretation == "MONOCHROME1" else "rgb"
    notes: tuple[str, ...] = ()
    shares = _through_voi(_holder_of(dataset, "FrameVOILUTSequence"), values)
    if shares is None and stored.dtype.kind == "f":
        return Samples(values, None, model=model)
    if shares is None:
        low, high = _possible_range(dataset, modality)
        shares = (values.astype(np.float64) - low) / (high - low)
        notes = (_NO_WINDOW_NOTE,) if dataset.BitsStored > 8 else ()
    windowed = np.rint(np.clip(np.nan_to_num(shares), 0, 1) * _WHITE).astype(np.uint16)
    return Samples(values, None, model=model, windowed=Samples(windowed, _WHITE, 1, model, notes))


def _holder_of(dataset: Any, sequence: str) -> Any:
    """Returns where a step's parameters are: an enhanced image has them in functional groups."""
    for groups in ("PerFrameFunctionalGroupsSequence", "SharedFunctionalGroupsSequence"):
        for group in dataset.get(groups) or ():
            if group.get(sequence):
                return group.get(sequence)[0]
    return dataset


def _in_modality_units(modality: Any, stored: NDArray[Any]) -> NDArray[Any]:
    if modality.get("ModalityLUTSequence"):
        return _look_up(modality.ModalityLUTSequence[0], stored)
    slope = float(modality.get("RescaleSlope") or 1)
    intercept = float(modality.get("RescaleIntercept") or 0)
    return stored if (slope, intercept) == (1, 0) else stored * slope + intercept


def _look_up(table: Any, values: NDArray[Any]) -> NDArray[Any]:
    """Applies a lookup table. pydicom's own function wraps around in a table of 8 bits."""
    count, first_value, _ = table.LUTDescriptor
    count, data = count or 2**16, table.LUTData
    if isinstance(data, bytes):
        data = np.frombuffer(data, "<u2" if len(data) >= 2 * count else "u1")
    positions = np.clip(np.rint(values.astype(np.float64)) - first_value, 0, count - 1)
    return np.atleast_1d(np.asarray(data))[positions.astype(np.intp)]


def _possible_range(dataset: Any, modality: Any) -> tuple[float, float]:
    """Returns the least and the greatest value that the modality transform can give."""
    if modality.get("ModalityLUTSequence"):
        return 0, 2 ** modality.ModalityLUTSequence[0].LUTDescriptor[2] - 1
    count = 2**dataset.BitsStored
    least = -count // 2 if dataset.PixelRepresentation else 0
    low, high = sorted(_in_modality_units(modality, np.array([least, least + count - 1])))
    return low, high


def _through_voi(voi: Any, values: NDArray[Any]) -> NDArray[Any] | None:
    """Returns the values from 0 to 1, but not yet clipped, or None if the file has no window."""
    if voi.get("VOILUTSequence"):
        table = voi.VOILUTSequence[0]
        return _look_up(table, values) / (2 ** table.LUTDescriptor[2] - 1)
    center, width = (_first(voi.get(name)) for name in ("WindowCenter", "WindowWidth"))
    if center is None or width is None or width <= 0:
        return None
    offsets = values.astype(np.float64) - center
    function = voi.get("VOILUTFunction")
    if function == "SIGMOID":
        return (1 + np.tanh(2 * offsets / width)) / 2
    if function == "LINEAR_EXACT":
        return offsets / width + 0.5
    return (offsets + 0.5) / (width - 1) + 0.5 if width > 1 else (offsets > -0.5).astype(float)


def _first(value: Any) -> float | None:
    """Returns the first number of an element, which may have none, one or several."""
    if value is None or value == "":
        return None
    return float(value) if isinstance(value, float | int) else float(value[0])


def has_dicom_codec(reason: str) -> bool:
    """Returns whether pydicom can decode the transfer syntax that a rejection names."""
    from pydicom.pixels import get_decoder
    from pydicom.uid import AllTransferSyntaxes

    for syntax in AllTransferSyntaxes:
        if reason.startswith(f"{NO_DICOM_CODEC} {syntax.name};"):
            return bool(get_decoder(syntax).is_available)
    return False
