"""Describes how a feature is stored in a record, for the manifest and for the reader."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

from beam_pipeline.core.geometry import Scale, scaled_size

# These are values of `FeatureSpec.content`.
IMAGE_CONTENTS = ("image", "raw_image", "float_image")
MASK_CONTENTS = ("mask", "instance_masks")  # they have the image's size
PAIR = "pair:"  # the prefix of a paired image's content
COLUMN = "column:"  # the prefix of a kept column's content


@dataclass(frozen=True)
class FeatureSpec:
    """The type, shape and encoding of one feature of a tf.train.Example.

    `encoding` is one of:

    - `list`: an int64, float or bytes list of the Example, in C order;
    - `raw`: one bytes value that holds the little-endian array;
    - `image`: one bytes value that holds an image file.

    None in `shape` is a size that differs between records.
    """

    dtype: str
    shape: tuple[int | None, ...] = ()
    encoding: str = "list"
    content: str | None = None  # its meaning, such as "image"; None in other tools' files

    @property
    def kind(self) -> str:
        """Returns which of an Example's three lists holds the feature: bytes, float or int64."""
        if self.encoding != "list" or self.dtype == "string":
            return "bytes"
        return "float" if self.dtype.startswith("float") else "int64"

    @property
    def size(self) -> int | None:
        """Returns the number of elements, or None if that differs between records."""
        if None in self.shape:
            return None
        return math.prod(size for size in self.shape if size is not None)

    @property
    def is_list(self) -> bool:
        """Whether its values, or its masks, differ in number between records."""
        return len(self.shape) in (1, 4) and self.shape[0] is None

    @property
    def pair_name(self) -> str | None:
        """The name under which --pair stores this feature, or None for any other."""
        content = self.content or ""
        return content.removeprefix(PAIR) if content.startswith(PAIR) else None

    def with_sides(
        self, height: int | None, width: int | None, scales: Mapping[str, Scale] | None = None
    ) -> "FeatureSpec":
        """Returns the spec for a main image of another size. Only images and masks change.

        `scales` are those of the paired images, by name. One that they lack gets no size.
        """
        if self.pair_name:
            scale = (scales or {}).get(self.pair_name)
            if scale and height and width:
                width, height = scaled_size((width, height), scale)
            else:
                height = width = None
        elif self.content not in (*IMAGE_CONTENTS, *MASK_CONTENTS):
            return self
        return replace(self, shape=(*self.shape[:-3], height, width, self.shape[-1]))

    def __str__(self) -> str:
        """Returns the form that `reader.load_records` takes, such as `uint8[12,12,3]`."""
        is_8_bit_image = self.encoding == "image" and self.dtype == "uint8"
        name = "image" if is_8_bit_image else self.dtype
        if not self.shape:
            return name
        sizes = ",".join("?" if size is None else str(size) for size in self.shape)
        return f"{name}[{sizes}]"
