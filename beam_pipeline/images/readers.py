"""Which module reads which format. Each has `read_header` and `read_samples`."""

from importlib import import_module
from types import ModuleType

from beam_pipeline.images.bit_depth import Samples
from beam_pipeline.images.formats import ImageHeader

_MODULES = {
    **dict.fromkeys(("jpeg", "webp", "gif", "bmp"), "pillow"),
    **dict.fromkeys(("avif", "heic"), "heif"),
    **{name: name for name in ("png", "tiff", "netpbm")},
}


def _reader(kind: str) -> ModuleType:
    """Imported when its first file comes: most jobs need none of their libraries."""
    return import_module(f"beam_pipeline.images.{_MODULES[kind]}")


def read_header(data: bytes, kind: str) -> ImageHeader:
    """Reads the header only."""
    return _reader(kind).read_header(data)


def read_samples(data: bytes, kind: str) -> Samples:
    """The first image of a file. Its size is checked before it is decoded."""
    return _reader(kind).read_samples(data)
