"""Which module reads which format. Each has `read_outline` and `read_samples`."""

from importlib import import_module
from types import ModuleType

from beam_pipeline.images.depth import Samples
from beam_pipeline.images.formats import Outline

_MODULES = {
    **dict.fromkeys(("jpeg", "webp", "gif", "bmp"), "pillow"),
    **dict.fromkeys(("avif", "heic"), "heif"),
    **{name: name for name in ("png", "tiff", "netpbm")},
}


def _reader(kind: str) -> ModuleType:
    """Imported when its first file comes: most jobs need none of their libraries."""
    return import_module(f"beam_pipeline.images.{_MODULES[kind]}")


def read_outline(data: bytes, kind: str) -> Outline:
    """Reads the header only."""
    return _reader(kind).read_outline(data)


def read_samples(data: bytes, kind: str) -> Samples:
    """The first picture of a file. Its size is checked before it is decoded."""
    return _reader(kind).read_samples(data)
