"""The conversion: `convert` runs all of it, and two transforms fit into a pipeline of your own."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from beam_pipeline.core.options import ImageOptions
from beam_pipeline.fields.layouts import Feature, Layout
from beam_pipeline.fields.rows import Annotations, Box, Row, Source, SourceInfo
from beam_pipeline.plan.config import Config, ShardOptions
from beam_pipeline.sources.options import LabelOptions

if TYPE_CHECKING:
    from beam_pipeline.job.launch import convert
    from beam_pipeline.pipeline.encode_examples import EncodeExamples
    from beam_pipeline.pipeline.read_labels import ReadLabels

__all__ = [
    "Annotations",
    "Box",
    "Config",
    "EncodeExamples",
    "Feature",
    "ImageOptions",
    "LabelOptions",
    "Layout",
    "ReadLabels",
    "Row",
    "ShardOptions",
    "Source",
    "SourceInfo",
    "convert",
]
_MODULES = {
    "convert": "job.launch",
    "EncodeExamples": "pipeline.encode_examples",
    "ReadLabels": "pipeline.read_labels",
}


def __getattr__(name: str) -> Any:
    """Imports a name on its first use, since Beam and OpenCV take seconds to import."""
    if name in _MODULES:
        return getattr(import_module(f"beam_pipeline.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
