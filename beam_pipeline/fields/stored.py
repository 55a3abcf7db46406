"""What a field is handed in order to decode the records of a finished dataset."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.core.geometry import Size
from beam_pipeline.core.manifest import Manifest

Values = Mapping[str | None, Any]  # a record's flat list of values for each content
ImageSize = Callable[[], Size]  # reads the image's header, so call it only if the size is needed


class StoredDataset(NamedTuple):
    """A finished dataset's manifest, with what fields look up in it."""

    manifest: Manifest
    specs: Mapping[str, FeatureSpec]  # by content
    first_class: int  # the stored number of the first class; 1 if 0 is the background


class StoredRecord(NamedTuple):
    """One parsed record of a finished dataset."""

    dataset: StoredDataset
    values: Values
    image: bytes  # the main image, as a file
    image_size: ImageSize
