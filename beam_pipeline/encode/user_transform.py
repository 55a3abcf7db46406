"""Runs the caller's `transform` on a row, between decoding and resizing."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.geometry import Frame, Placement, Size, place, place_region
from beam_pipeline.core.messages import listed, quoted
from beam_pipeline.core.options import ImageOptions
from beam_pipeline.core.regions import Region
from beam_pipeline.encode.decode_guard import DecodeGuard
from beam_pipeline.encode.fetch import FetchedRow
from beam_pipeline.encode.row_values import RowValues
from beam_pipeline.encode.sample_entries import SampleEntries, by_content, checked_entry, in_dtype
from beam_pipeline.fields.batches import DecodedRow, once
from beam_pipeline.fields.capabilities import Replaceable
from beam_pipeline.fields.filtering import TRANSFORM, filtered
from beam_pipeline.fields.media import CompanionField
from beam_pipeline.fields.record_format import RecordFormat
from beam_pipeline.fields.regions import check_measured_size, region_of
from beam_pipeline.fields.rows import Annotations
from beam_pipeline.images.formats import check_size
from beam_pipeline.images.masks import resize_unblended

if TYPE_CHECKING:
    from beam_pipeline.images.convert import StoredImage, WholeImage
    from beam_pipeline.images.decode import Route

# The contents that follow from others, so that whatever a transform does to them is ignored.
_DERIVED = ("height", "width", "sha256", "box_name", "keypoint_num", "keypoint_text")


class Transformed(NamedTuple):
    """A row that is ready to be written."""

    image: StoredImage
    decoded: DecodedRow
    moved: list[Any]


def unresized(options: ImageOptions) -> ImageOptions:
    """Returns the options by which an image is decoded for a transform."""
    return replace(
        options, height=None, width=None, resize="stretch", interpolation="auto", encoding="raw"
    )


class UserTransform:
    """Gives each row to the function, and converts what that returns.

    Args:
        guard: Converts by the record's options.
        whole_guard: Decodes by the `unresized` ones.
    """

    def __init__(
        self,
        record: RecordFormat,
        values: RowValues,
        guard: DecodeGuard,
        whole_guard: DecodeGuard,
    ) -> None:
        assert record.transform is not None
        self._function, self._record = record.transform, record
        self._values, self._guard, self._whole_guard = values, guard, whole_guard
        self.survey = whole_guard.survey_whole
        self._entries = entries = SampleEntries(values)
        owners = {name: entry.features[0].owner for name, entry in entries.entries.items()}
        self._derived = {
            name for name, entry in entries.entries.items() if entry.features[0].content in _DERIVED
        }
        # By name, the entries that may be replaced, each with its field's position in the schema.
        self._replaceable = {
            name: owner
            for name, owner in owners.items()
            if isinstance(values.fields[owner], Replaceable | CompanionField)
            and name not in self._derived
            and entries.entries[name].features[0].spec.dtype != "string"
        }

    def apply(self, fetched: FetchedRow, route: Route) -> Transformed:
        """Returns the row as the function leaves it. Raises Rejected, also to filter it out."""
        data, options, values = fetched.files[0].data, self._record.image, self._values
        annotations = fetched.row.annotations or Annotations()
        whole = once(fetched.shared, "pixels", self._whole_guard.decode_whole, data, route)
        check_measured_size(annotations, whole.size)
        region = region_of(annotations)
        pixels, placement = _unresized_pixels(whole, region)
        encoding = options.stored_encoding(whole.format)
        row = values.decoded_row(fetched, annotations, placement, encoding, whole.orientation)
        media = values.load_media(fetched)
        before = self._entries.sample(row, values.move(row, media))

        # Only a file that could be stored as it is makes it worth noticing an unchanged image.
        stays_jpeg = not region and route.format == encoding == "jpeg"
        pass_through = self._pass_through_route(data) if stays_jpeg else None
        are_pixels_needed_again = bool(pass_through or fetched.shared)
        new_pixels, changed = self._call(before, pixels, are_pixels_needed_again)

        if pass_through and np.array_equal(new_pixels, pixels):
            image = self._guard.convert(data, pass_through)
        else:
            image = self._stored(whole._replace(pixels=new_pixels))
        if changed or new_pixels.shape != pixels.shape:
            return self._with_new_annotations(row, image, before | changed, media)
        placement = image.placement
        if region:
            placement = place_region(
                whole.size, region, options.width, options.height, options.resize
            )
        row = values.decoded_row(fetched, annotations, placement, image.format, whole.orientation)
        return Transformed(image, row, values.move(row, media))

    def _pass_through_route(self, data: bytes) -> Route | None:
        """Returns the route by which a file is stored as it is, or None if it must be converted."""
        route = self._guard.survey(data)
        return route if route.is_ready else None

    def _call(
        self, before: dict[str, Any], pixels: Any, keeps_pixels: bool
    ) -> tuple[Any, dict[str, Any]]:
        """Calls the function. Returns its image, and the other entries that it has changed.

        It may write to what it gets, so that is a copy of `before`, and with `keeps_pixels` of
        `pixels` too.
        """
        given = {name: _copy(value) for name, value in before.items()}
        given["image"] = pixels.copy() if keeps_pixels or not pixels.flags.writeable else pixels
        result = self._result(given)
        new_pixels = self._image(result.get("image", given["image"]), pixels)
        return new_pixels, self._changed(before, given, result, new_pixels.shape != pixels.shape)

    def _result(self, given: dict[str, Any]) -> Mapping[str, Any]:
        result = self._function(dict(given))
        if result is None:
            raise Rejected(filtered(TRANSFORM))
        if not isinstance(result, Mapping):
            raise Rejected(
                f"transform returned a value of the type {type(result).__name__}, but must return "
                "the sample's dict, or None"
            )
        if unknown := result.keys() - given.keys():
            raise Rejected(
                f"transform added {listed(sorted(map(str, unknown)), 3)}, but a record holds only "
                f"{listed(sorted(given), 20)}"
            )
        return result

    def _image(self, value: Any, before: Any) -> Any:
        if value is before:
            return value
        pixels = checked_entry("image", value, before, free_axes=(0, 1))
        check_size(pixels.shape[1], pixels.shape[0])
        return np.ascontiguousarray(in_dtype("image", pixels, before.dtype, is_strict=True))

    def _stored(self, whole: WholeImage) -> StoredImage:
        return self._guard.cut(whole, (0, 0, *whole.size), is_as_stored=True)

    def _changed(
        self,
        before: dict[str, Any],
        given: dict[str, Any],
        result: Mapping[str, Any],
        is_resized: bool,
    ) -> dict[str, Any]:
        """Returns the entries that have other values now. One that is left out stays as it was."""
        changed = {}
        for name, old in before.items():
            new = result.get(name, given[name])
            if name in self._derived:
                continue
            if not _is_equal(new, old):
                if name not in self._replaceable:
                    raise Rejected(
                        f"transform changed {quoted(name)}, but may change only "
                        f"{listed(['image', *self._replaceable], 20)}"
                    )
                changed[name] = self._checked(name, new, old)
            elif is_resized and new is given[name] and self._holds_coordinates(name, old):
                raise Rejected(
                    f"transform changed the image's size, but not its {name}; move them too, or "
                    "return a copy of them if they still fit"
                )
        return changed

    def _holds_coordinates(self, name: str, value: Any) -> bool:
        first = self._entries.entries[name].features[0]
        is_point_list = name in self._replaceable and not self._entries.has_pixels(first)
        return bool(is_point_list and value.ndim > 1 and value.size)

    def _checked(self, name: str, new: Any, old: Any) -> Any:
        spec = self._entries.entries[name].features[0].spec
        free_axes: tuple[int, ...] = (0,) if spec.shape[0] is None else ()
        if len(spec.shape) >= 3:
            free_axes = tuple(range(len(spec.shape) - 1))
        array = checked_entry(name, new, old, free_axes)
        return in_dtype(name, array, old.dtype, is_strict=bool(spec.pair_name))

    def _with_new_annotations(
        self, row: DecodedRow, image: StoredImage, sample: dict[str, Any], media: dict[int, Any]
    ) -> Transformed:
        """Builds the row anew from the sample, as if the function's image had been its file."""
        size: Size = image.placement.source
        values: dict[str | None, Any] = {}
        media = dict(media)
        for name, position in self._replaceable.items():
            entry, owner = self._entries.entries[name], self._values.fields[position]
            if isinstance(owner, CompanionField):
                media[position] = owner.media_of(sample[name], media.get(position))
            elif self._entries.has_pixels(entry.features[0]):
                values[entry.features[0].content] = sample[name]
            else:
                values.update(by_content(entry, sample[name]).items())

        annotations = row.annotations
        try:
            for owner in self._values.fields:
                if isinstance(owner, Replaceable):
                    annotations = owner.replaced(
                        annotations, values, size, self._record.first_class
                    )
                    annotations = owner.validate(annotations)
        except ValueError as needs:
            raise Rejected(f"transform's result needs {needs}") from None
        except Rejected as fault:
            raise Rejected(f"in transform's result, {fault}") from None
        listed_row: Any = row.listed
        listed_row = listed_row._replace(box_names=_box_names(row, annotations))
        new_row = DecodedRow(listed_row, annotations, Frame(image.placement), image.format, 1)
        try:
            moved = self._values.move(new_row, media)
        except Rejected as fault:
            raise Rejected(f"in transform's result, {fault}") from None
        new_row.orientation = row.orientation
        return Transformed(image, new_row, moved)


def _unresized_pixels(whole: WholeImage, region: Region | None) -> tuple[Any, Placement]:
    """Returns the pixels that the function gets, and where they lie in the whole image."""
    if not region:
        return whole.pixels, place(whole.size, None, None, "stretch")
    placement = place_region(whole.size, region, None, None, "stretch")
    return resize_unblended(whole.pixels, placement), placement


def _box_names(row: DecodedRow, new: Annotations) -> list[str]:
    """Returns the class names of the new boxes, which only those of the old ones can give."""
    names = dict(
        zip((box.label for box in row.annotations.boxes), row.listed.box_names, strict=True)
    )
    if any(box.label not in names for box in new.boxes):
        raise Rejected("transform gave a box a class that none of the image's boxes had")
    return [names[box.label] for box in new.boxes]


def _copy(value: Any) -> Any:
    return value.copy() if isinstance(value, np.ndarray) else value


def _is_equal(new: Any, old: Any) -> bool:
    if new is old:
        return True
    if isinstance(old, bytes):
        return isinstance(new, bytes) and new == old
    if isinstance(new, np.ndarray) and new.dtype == old.dtype and old.dtype != object:
        return new.shape == old.shape and new.tobytes() == old.tobytes()
    try:
        return np.array_equal(new, old)
    except (TypeError, ValueError):
        return False
