"""The arguments by which both readers fit their elements to a trainer."""

from dataclasses import dataclass
from typing import Any

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import log
from beam_pipeline.core.options import check_choice, check_flags, check_range
from beam_pipeline.core.views import plain

KERAS, TORCHVISION = "keras", "torchvision"
STORED_BOX_FORMAT = "rel_yxyx"
# Keras's names. With `rel_` the numbers are fractions of the image, and else pixels.
BOX_FORMATS = (
    *("xyxy", "yxyx", "xywh", "center_xywh", "center_yxhw"),
    *("rel_xyxy", "rel_yxyx", "rel_xywh", "rel_center_xywh"),
)


@dataclass(frozen=True)
class TargetOptions:
    """A reader's arguments for its targets, validated."""

    as_supervised: bool = False
    target: str | None = None
    box_format: str | None = None
    max_boxes: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "max_boxes", plain(self.max_boxes))
        check_flags(as_supervised=self.as_supervised)
        check_choice("box_format", self.box_format, BOX_FORMATS)
        check_range("max_boxes", self.max_boxes, 1)
        if self.target is not None and not self.as_supervised:
            raise UsageError("target needs as_supervised=True.")


def in_box_format(arrays: Any, boxes: Any, box_format: str, height: Any, width: Any) -> Any:
    """Converts boxes of shape [n, 4] from the stored format. The sides are those of their image."""
    top, left, bottom, right = (boxes[:, side] for side in range(4))
    if not box_format.startswith("rel_"):
        top, left, bottom, right = top * height, left * width, bottom * height, right * width
    x, y = left, top
    if "center_" in box_format:
        x, y = (left + right) / 2, (top + bottom) / 2
    by_order = {
        "xyxy": [x, y, right, bottom],
        "yxyx": [y, x, bottom, right],
        "xywh": [x, y, right - left, bottom - top],
        "yxhw": [y, x, bottom - top, right - left],
    }
    return arrays.stack(by_order[box_format[-4:]], -1)


class CutOffWarning:
    """Warns, once in a process, that a list was longer than `max_boxes`."""

    def __init__(self, max_boxes: int) -> None:
        self._max_boxes, self._has_warned = max_boxes, False

    def __call__(self, name: str, length: Any) -> bool:
        if not self._has_warned:
            self._has_warned = True
            log.warning(
                f"An image has {int(length):,} {name}, of which max_boxes keeps the first "
                f"{self._max_boxes:,}. Raise it to keep them all. This is said only once."
            )
        return True
