"""Hands each image format to the module that decodes it without OpenCV.

Each of those modules has the functions `read_header` and `read_samples`.
"""

from importlib import import_module
from types import ModuleType

from beam_pipeline.images.bit_depth import Samples
from beam_pipeline.images.formats import ImageHeader

_MODULE_BY_FORMAT = {
    "array": "array_file",
    "avif": "heif",
    "bmp": "pillow",
    "dicom": "dicom",
    "gif": "pillow",
    "heic": "heif",
    "jpeg": "pillow",
    "netpbm": "netpbm",
    "png": "png",
    "tiff": "tiff",
    "webp": "pillow",
}


def _reader(file_format: str) -> ModuleType:
    """Imports a format's module on first use, since most jobs need none of their libraries."""
    return import_module(f"beam_pipeline.images.{_MODULE_BY_FORMAT[file_format]}")


def read_header(data: bytes, file_format: str) -> ImageHeader:
    """Returns an image's size and bit depth, without decoding it."""
    return _reader(file_format).read_header(data)


def read_samples(data: bytes, file_format: str) -> Samples:
    """Decodes the first image of a file, after checking its size."""
    return _reader(file_format).read_samples(data)
