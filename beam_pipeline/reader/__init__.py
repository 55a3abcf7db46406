"""Reads records as tf.data datasets, or by number for any framework. None of it needs Beam."""

import importlib
from typing import TYPE_CHECKING, Any

from beam_pipeline.core.manifest import Manifest
from beam_pipeline.core.messages import extra_hint
from beam_pipeline.core.options import PathLike
from beam_pipeline.dataset.folder import open_dataset
from beam_pipeline.storage import paths

if TYPE_CHECKING:
    from beam_pipeline.reader.dataset import load
    from beam_pipeline.reader.foreign import load_records
    from beam_pipeline.reader.loose import load_images, read_image
    from beam_pipeline.reader.source import data_source

__all__ = ["data_source", "info", "load", "load_images", "load_records", "read_image"]

# Each function's module is imported on first use, since only some of them need TensorFlow.
_MODULES = {
    "data_source": "source",
    "load": "dataset",
    "load_records": "foreign",
    "load_images": "loose",
    "read_image": "loose",
}


def info(path: PathLike) -> Manifest:
    """Returns the manifest of an output folder: splits, counts, features, and class names."""
    return open_dataset(paths.absolute(path))


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
    except ModuleNotFoundError as error:
        if error.name != "tensorflow":
            raise
        raise ModuleNotFoundError(
            f"reader.{name} needs `pip install tensorflow`, or {extra_hint('tensorflow')}",
            name="tensorflow",
        ) from None


def __dir__() -> list[str]:
    return __all__
