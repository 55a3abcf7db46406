"""Settles what a record holds, from a layout, the image options and the source's schema."""

from dataclasses import dataclass, replace

from beam_pipeline.core import limits
from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.features import COLUMN, FeatureSpec
from beam_pipeline.core.messages import printable, quoted
from beam_pipeline.core.options import ImageOptions, check_choice
from beam_pipeline.fields.capabilities import HasChecks
from beam_pipeline.fields.catalog import Schema
from beam_pipeline.fields.layouts import LAYOUTS, Layout
from beam_pipeline.fields.registry import ELEMENT_NAMES, KINDS


@dataclass(frozen=True)
class RecordFormat:
    layout: str
    first_class: int
    image: ImageOptions
    features: dict[str, FeatureSpec]


def record_format(choice: str | Layout | None, image: ImageOptions, schema: Schema) -> RecordFormat:
    layout = _layout(choice, schema)
    contents = {feature.key: feature.content for feature in layout.features}
    wanted = set(contents.values())
    for kind in KINDS:
        needs = issubclass(kind, HasChecks) and kind.unmet_need(layout.name, wanted, schema.fields)
        if needs:
            raise UsageError(f"--layout {layout.name} needs {needs}.")
    image = replace(image, encoding=_encoding(layout, image))
    specs: dict[str, FeatureSpec] = {}
    for field in schema.fields:
        specs |= field.specs(image)
        if layout is not choice:  # a built-in layout stores all that the source knows
            added = field.keys(wanted, "image/" if "image/encoded" in contents else "")
            _refuse_clashes(added, {k: c for k, c in contents.items() if c in specs})
            contents |= added
    if layout is choice and (lacking := [c for c in contents.values() if c not in specs]):
        raise UsageError(
            f"Layout {layout.name} stores {lacking[0]}, which this source does not have."
        )
    features = {key: replace(specs[c], content=c) for key, c in contents.items() if c in specs}
    unsized = image.encoding == "raw" and (image.height is None or image.resize == "fit")
    if unsized and not (layout.has("height") and layout.has("width")):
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
    """With the keys and contents of these `features`, whatever the layout asks of a source."""
    layout = _layout(choice, schema)
    image = replace(image, encoding=_encoding(layout, image))
    specs = {c: spec for field in schema.fields for c, spec in field.specs(image).items()}
    own = {key: replace(specs[str(s.content)], content=s.content) for key, s in features.items()}
    return RecordFormat(layout.name, layout.first_class, image, own)


def _layout(choice: str | Layout | None, schema: Schema) -> Layout:
    check_choice("The source's layout", None if choice else schema.layout, list(LAYOUTS))
    return choice if isinstance(choice, Layout) else LAYOUTS[choice or schema.layout]


def _refuse_clashes(added: dict[str, str], stored: dict[str, str]) -> None:
    """A kept column must take neither a feature's key, nor a name that the reader gives."""
    for key, content in added.items():
        is_taken = key in ELEMENT_NAMES or stored.get(key, content) != content
        if is_taken and content.startswith(COLUMN):
            raise UsageError(
                f"The column {quoted(key)} cannot be kept under that name, which records use "
                f"themselves. Give it another, as in --keep-columns {printable(key)}=source_"
                f"{printable(key)}."
            )


def _encoding(layout: Layout, image: ImageOptions) -> str:
    if layout.has("raw_image", "float_image"):
        allowed = ["raw"]
    elif layout.has("format_upper"):
        allowed = ["jpeg"]
    elif layout.has("format"):
        allowed = ["auto", "jpeg", "png"]
    else:
        allowed = ["raw"] if image.color == "bgr" else ["auto", "raw", "jpeg", "png"]
    if image.color == "bgr" and "raw" not in allowed:
        raise UsageError(f"--color bgr is for raw pixels, which --layout {layout.name} lacks.")
    if image.bits == 16 and (allowed == ["jpeg"] or layout.has("float_image")):
        raise UsageError(f"--bits 16 is for raw pixels or PNG, which --layout {layout.name} lacks.")
    if image.encoding == "auto":
        return "png" if image.bits == 16 and allowed[0] == "auto" else allowed[0]
    if image.encoding not in allowed:
        raise UsageError(
            f"--layout {layout.name} cannot go with --encoding {image.encoding}. "
            f"It takes {' or '.join(allowed)}."
        )
    return image.encoding
