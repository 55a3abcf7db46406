"""Decides what a record holds, from a layout, the image options and the source's schema."""

from dataclasses import dataclass, replace

from beam_pipeline.core import limits
from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.features import COLUMN, PAIR, FeatureSpec
from beam_pipeline.core.flags import as_flags
from beam_pipeline.core.messages import quoted
from beam_pipeline.core.options import ImageOptions, check_choice
from beam_pipeline.core.user_functions import UserFunction
from beam_pipeline.fields.capabilities import HasChecks
from beam_pipeline.fields.image import stored_sides
from beam_pipeline.fields.layouts import CUSTOM, LAYOUTS, Layout
from beam_pipeline.fields.registry import ELEMENT_NAMES, KINDS
from beam_pipeline.fields.schema import Schema

_LAYOUTS_OF_FILES = ("imagenet", "detection", "segmentation")  # which cannot hold raw pixels


@dataclass(frozen=True)
class RecordFormat:
    """All that the encoder needs to know of a job's records."""

    layout: str  # its name
    first_class: int
    image: ImageOptions  # with the encoding that the layout implies
    features: dict[str, FeatureSpec]  # by key
    decode: UserFunction | None = None
    transform: UserFunction | None = None


def record_format(choice: str | Layout | None, image: ImageOptions, schema: Schema) -> RecordFormat:
    """Returns the format for the chosen layout, or the source's default. Raises UsageError.

    A built-in layout also stores all else that the source has. A Layout object stores just its own.
    """
    if image.needs_raw and choice is None and schema.layout in _LAYOUTS_OF_FILES:
        choice = "standard"
    layout = _layout(choice, schema)
    is_custom = isinstance(choice, Layout)
    _check_needs(layout, schema)
    image = replace(image, encoding=_encoding(layout, image))
    contents = {feature.key: feature.content for feature in layout.features}
    wanted = set(contents.values())
    specs: dict[str, FeatureSpec] = {}
    for field in schema.fields:
        specs |= field.specs(image)
        if not is_custom:
            added = field.keys(wanted, "image/" if "image/encoded" in contents else "")
            stored = {key: content for key, content in contents.items() if content in specs}
            _refuse_clashes(added, stored)
            contents |= added
    lacking = [content for content in contents.values() if content not in specs]
    if is_custom and lacking:
        raise UsageError(
            f"Layout {layout.name} stores {lacking[0]}, which this source does not have."
        )
    features = {
        key: replace(specs[content], content=content)
        for key, content in contents.items()
        if content in specs
    }
    is_unsized = image.encoding == "raw" and None in stored_sides(image)
    if is_unsized and not (layout.has("height") and layout.has("width")):
        raise UsageError(f"Layout {layout.name} needs height and width for raw images of any size.")
    if any(4 * (spec.size or 0) > limits.MAX_RECORD_BYTES for spec in features.values()):
        raise UsageError("--height and --width give records over protobuf's limit of 2 GiB.")
    return RecordFormat(layout.name, layout.first_class, image, features)


def format_with(
    features: dict[str, FeatureSpec],
    choice: str | Layout | None,
    image: ImageOptions,
    schema: Schema,
) -> RecordFormat:
    """Returns a format with the keys and contents of `features`, whatever the layout needs."""
    layout = _layout(choice, schema)
    image = replace(image, encoding=_encoding(layout, image))
    specs: dict[str, FeatureSpec] = {}
    for field in schema.fields:
        specs |= field.specs(image)
    new_features = {
        key: replace(specs[str(old.content)], content=old.content) for key, old in features.items()
    }
    return RecordFormat(layout.name, layout.first_class, image, new_features)


def _layout(choice: str | Layout | None, schema: Schema) -> Layout:
    check_choice("The source's layout", None if choice else schema.layout, list(LAYOUTS))
    return choice if isinstance(choice, Layout) else LAYOUTS[choice or schema.layout]


def _check_needs(layout: Layout, schema: Schema) -> None:
    """Raises UsageError if the layout needs a kind of value that the source lacks."""
    wanted = {feature.content for feature in layout.features}
    for kind in KINDS:
        if issubclass(kind, HasChecks):
            needs = kind.unmet_need(layout.name, wanted, schema.fields)
            if needs:
                option = "--features" if layout.name == CUSTOM else f"--layout {layout.name}"
                raise UsageError(f"{option} needs {needs}.")


def _refuse_clashes(added: dict[str, str], stored: dict[str, str]) -> None:
    """Raises UsageError if a kept column takes a feature's key, or a name that readers give."""
    for key, content in added.items():
        is_taken = key in ELEMENT_NAMES or stored.get(key, content) != content
        if is_taken and content.startswith(PAIR):
            raise UsageError(
                f"--pair cannot use the name {quoted(key)}, which records have already."
            )
        if is_taken and content.startswith(COLUMN):
            renaming = as_flags({"keep_columns": f"{key}=source_{key}"})
            raise UsageError(
                f"The column {quoted(key)} cannot be kept under that name, which records use "
                f"themselves. Give it another, as in {renaming}."
            )


def _encoding(layout: Layout, image: ImageOptions) -> str:
    """Returns the encoding of the images. Raises UsageError if the layout forbids the options."""
    if layout.has("raw_image", "float_image"):
        allowed = ["raw"]
    elif layout.has("format_upper"):
        allowed = ["jpeg"]
    elif layout.has("format"):
        allowed = ["auto", "jpeg", "png"]
    elif image.color == "bgr":
        allowed = ["raw"]
    else:
        allowed = ["auto", "raw", "jpeg", "png"]
    if image.color == "bgr" and "raw" not in allowed:
        raise UsageError(f"--color bgr is for raw pixels, which --layout {layout.name} lacks.")
    if image.bits == 16 and (allowed == ["jpeg"] or layout.has("float_image")):
        raise UsageError(f"--bits 16 is for raw pixels or PNG, which --layout {layout.name} lacks.")
    if image.needs_raw:
        if "raw" not in allowed or (image.bits == 32 and layout.has("float_image")):
            what = "--bits 32" if image.bits == 32 else f"{image.channels} bands"
            raise UsageError(f"--layout {layout.name} cannot hold {what}. Give --layout standard.")
        return "raw"
    if image.encoding == "auto":
        is_lossless = image.bits == 16 or image.bands
        return "png" if is_lossless and allowed[0] == "auto" else allowed[0]
    if image.encoding not in allowed:
        raise UsageError(
            f"--layout {layout.name} cannot go with --encoding {image.encoding}. "
            f"It takes {' or '.join(allowed)}."
        )
    return image.encoding
