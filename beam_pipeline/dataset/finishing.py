"""Gives a decoded element the form that the caller has asked for. Both readers share this."""

from collections.abc import Callable
from typing import Any, Protocol

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.features import PAIR
from beam_pipeline.core.messages import listed, quoted
from beam_pipeline.dataset.shaping import Shaping
from beam_pipeline.dataset.targets import (
    KERAS,
    STORED_BOX_FORMAT,
    TORCHVISION,
    CutOffWarning,
    TargetOptions,
    in_box_format,
)
from beam_pipeline.fields.layouts import first_class_of
from beam_pipeline.fields.registry import target_of

Entries = dict[str, Any]
_BOX_FORMAT_OF = {KERAS: "yxyx", TORCHVISION: "xyxy"}


class Backend(Protocol):
    """What differs between NumPy's single elements and TensorFlow's, which may be batches."""

    arrays: Any  # the functions of `core.views`

    def sides(self, image: Any) -> tuple[Any, Any]:
        """Returns an image's height and width as float32."""

    def on_values(self, function: Callable[[Any], Any], value: Any) -> Any:
        """Applies a function to the joined values of a list, or of a batch's lists."""

    def padded(self, value: Any, padding: Any) -> Any:
        """Returns a batch's lists padded to the longest, and any other value as it is."""

    def in_length(self, value: Any, length: int, padding: Any, warn: Callable[..., Any]) -> Any:
        """Pads or cuts a list, or each of a batch. It calls `warn` with the length that it cuts."""

    def channels_first(self, image: Any) -> Any: ...

    def for_torch(self, value: Any) -> Any:
        """Returns a value as PyTorch takes it, if the backend can."""


class Finishing:
    """Applies `box_format`, `max_boxes`, `as_supervised` and `target`. Raises UsageError.

    Attributes:
        trainer: KERAS or TORCHVISION, if `target` names one and no paired image.
    """

    def __init__(self, shaping: Shaping, options: TargetOptions, ragged: bool = True) -> None:
        self._shaping, self._options = shaping, options
        is_trainer = (
            options.target in _BOX_FORMAT_OF and options.target not in shaping.manifest.pairs
        )
        self.trainer = options.target if is_trainer else None
        self._has_boxes = any(group[0].name == "boxes" for group in shaping.groups)
        default_format = _BOX_FORMAT_OF.get(self.trainer or "", STORED_BOX_FORMAT)
        self._box_format = options.box_format or default_format
        self._is_ragged = ragged and self.trainer != KERAS
        self._targets = self._target_names() if options.as_supervised else []
        self._warn = CutOffWarning(options.max_boxes or 0)
        self._check()

        self._first_class = first_class_of(shaping.manifest)
        self._paddings = shaping.padding()
        if self.trainer == KERAS:
            self._paddings["boxes"] = -1

    @property
    def needs_scaling(self) -> bool:
        """Whether pixels are to run from 0 to 1 unasked, as torchvision's models need."""
        has_integers = self._shaping.manifest.image.bits != 32
        return self.trainer == TORCHVISION and has_integers

    def _check(self) -> None:
        options, shaping = self._options, self._shaping
        for name in ("box_format", "max_boxes"):
            if getattr(options, name) and not self._has_boxes:
                raise UsageError(f"{name} needs boxes, and this dataset has none.")
        if options.max_boxes and self.trainer == TORCHVISION:
            raise UsageError("torchvision refuses padded boxes, so its target takes no max_boxes.")
        if options.max_boxes and None in shaping.manifest.image_shape and not shaping.view.height:
            raise UsageError(
                "max_boxes gives static shapes, but the images differ in size. Pass height= and "
                "width=."
            )

    def _target_names(self) -> list[str]:
        """Returns the entries that `as_supervised` gives. Without labels, those are the pairs."""
        shaping, target = self._shaping, self._options.target
        if target is not None and not self.trainer:
            if PAIR + str(target) not in shaping.keys:
                known = listed([KERAS, TORCHVISION, *shaping.manifest.pairs])
                raise UsageError(f"target is {quoted(target)}, but must be one of {known}.")
            return [shaping.keys[PAIR + target]]
        if shaping.groups:
            return [element.name for element in target_of(shaping.groups)]
        if not shaping.pairs:
            raise UsageError("as_supervised=True needs labels, and this dataset has none.")
        return list(shaping.pairs)

    def __call__(self, element: Entries, backend: Backend) -> Any:
        """Returns the dict, or an (image, target) pair for `as_supervised`."""
        image = element["image"]
        if self._options.as_supervised:
            element = {name: element[name] for name in self._targets}
        if self._has_boxes and "boxes" in element:
            element = self._with_boxes_converted(element, image, backend)
        if self._options.max_boxes:
            element = self._in_static_lengths(element, backend)
        elif not self._is_ragged:
            paddings = self._paddings
            element = {key: backend.padded(one, paddings.get(key)) for key, one in element.items()}

        if not self._options.as_supervised:
            return element
        if self.trainer == TORCHVISION:
            return self._for_torchvision(element, image, backend)
        if self.trainer == KERAS and self._has_boxes:
            return image, {"boxes": element["boxes"], "labels": element["classes"]}
        return image, element if len(element) > 1 else element[self._targets[0]]

    def _with_boxes_converted(self, element: Entries, image: Any, backend: Backend) -> Entries:
        converted = dict(element)
        if self._box_format != STORED_BOX_FORMAT:
            arguments = (self._box_format, *backend.sides(image))
            converted["boxes"] = backend.on_values(
                lambda boxes: in_box_format(backend.arrays, boxes, *arguments), element["boxes"]
            )
        if self.trainer:
            first_class = 1 if self.trainer == TORCHVISION else 0
            converted["classes"] = element["classes"] + (first_class - self._first_class)
        return converted

    def _in_static_lengths(self, element: Entries, backend: Backend) -> Entries:
        max_boxes, static = self._options.max_boxes or 0, dict(element)
        for name, per_box in self._shaping.list_entries().items():
            if name in element:

                def warn(length: Any, name: str = name, per_box: int = per_box) -> bool:
                    return self._warn(name, length // per_box)

                padding = self._paddings.get(name)
                static[name] = backend.in_length(element[name], max_boxes * per_box, padding, warn)
        return static

    def _for_torchvision(self, element: Entries, image: Any, backend: Backend) -> tuple[Any, Any]:
        arrays, target = backend.arrays, dict(element)
        if "classes" in target:
            target["labels"] = target.pop("classes")
        if "instance_masks" in target:
            target["masks"] = target.pop("instance_masks")
        if "mask" in target:
            target["mask"] = arrays.cast(target["mask"][..., 0], "int64")
        if "keypoints" in target:
            height, width = backend.sides(image)
            factors = arrays.stack([width, height, width / width], -1)
            target["keypoints"] = backend.on_values(lambda one: one * factors, target["keypoints"])
        for name in self._shaping.pairs.keys() & target.keys():
            target[name] = backend.channels_first(target[name])
        target = {name: backend.for_torch(value) for name, value in target.items()}
        image = backend.for_torch(backend.channels_first(image))
        return image, target if len(target) > 1 else next(iter(target.values()))
