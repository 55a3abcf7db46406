"""How one feature is stored, as the manifest says it and as the reader needs it."""

import math
from dataclasses import dataclass, replace

IMAGE_CONTENTS = ("image", "raw_image", "float_image")
MASK_CONTENTS = ("mask", "instance_masks")  # they have the image's size
COLUMN = "column:"  # starts the content of a kept column


@dataclass(frozen=True)
class FeatureSpec:
    """`encoding` is one of:

    - `list`: an int64, float or bytes list of the Example, in C order;
    - `raw`: one bytes value that holds the little-endian array;
    - `image`: one bytes value that holds an image file.

    None in `shape` is a size that differs between records.
    """

    dtype: str
    shape: tuple[int | None, ...] = ()
    encoding: str = "list"
    content: str | None = None  # what a field put there; None in other tools' files

    @property
    def kind(self) -> str:
        """Which of an Example's three lists holds it."""
        if self.encoding != "list" or self.dtype == "string":
            return "bytes"
        return "float" if self.dtype.startswith("float") else "int64"

    @property
    def size(self) -> int | None:
        """How many elements it has, if that is the same in every record."""
        return None if None in self.shape else math.prod(n or 0 for n in self.shape)

    def with_sides(self, height: int | None, width: int | None) -> "FeatureSpec":
        """For an image or its masks. Any other feature stays as it is."""
        if self.content not in (*IMAGE_CONTENTS, *MASK_CONTENTS):
            return self
        return replace(self, shape=(*self.shape[:-3], height, width, self.shape[-1]))

    def __str__(self) -> str:
        """The form that `reader.load_records` takes, such as `uint8[12,12,3]`."""
        sizes = ",".join("?" if n is None else str(n) for n in self.shape)
        is_plain_image = (self.encoding, self.dtype) == ("image", "uint8")
        return ("image" if is_plain_image else self.dtype) + (sizes and f"[{sizes}]")
