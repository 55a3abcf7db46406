"""Settles what a record holds, from a layout, the image options and the source's schema."""

from dataclasses import dataclass, replace
from typing import Any

from beam_pipeline.core import limits
from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.core.layouts import BOX_FEATURES, BOX_FIELD, BOX_SIDES, LAYOUTS, Feature, Layout
from beam_pipeline.core.options import ImageOptions
from beam_pipeline.core.rows import Schema

MTCNN_CLASSES = ("negative", "positive", "landmark", "part")  # so the codes -2 and -1 index it
_FLOAT_BOX_FIELDS = ("area", "score")


@dataclass(frozen=True)
class RecordFormat:
    layout: str
    first_class: int
    image: ImageOptions
    features: dict[str, FeatureSpec]

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "RecordFormat":
        features = {key: FeatureSpec.from_json(spec) for key, spec in data["features"].items()}
        return cls(data["layout"], data["first_class"], ImageOptions(**data["image"]), features)


def record_format(choice: str | Layout | None, image: ImageOptions, schema: Schema) -> RecordFormat:
    if isinstance(choice, Layout):
        layout = choice
    else:
        layout = _with_annotations(LAYOUTS[choice or schema.layout], schema)
    _check_labels(layout, schema)
    image = replace(image, encoding=_encoding(layout, image))
    features = {}
    for feature in layout.features:
        if spec := _spec(feature.content, image, schema):
            features[feature.key] = replace(spec, content=feature.content)
        elif isinstance(choice, Layout):
            raise UsageError(
                f"Layout {layout.name} stores {feature.content}, which this source does not have."
            )
    unsized = image.encoding == "raw" and (image.height is None or image.resize == "fit")
    if unsized and not (layout.has("height") and layout.has("width")):
        raise UsageError(f"Layout {layout.name} needs height and width for raw images of any size.")
    if any(4 * (spec.size or 0) > limits.MAX_RECORD_BYTES for spec in features.values()):
        raise UsageError("--height and --width give records over protobuf's limit of 2 GiB.")
    return RecordFormat(layout.name, layout.first_class, image, features)


def _with_annotations(layout: Layout, schema: Schema) -> Layout:
    """A built-in layout gains a feature for everything else that the source knows."""
    prefix = "image/" if layout.first_class else ""
    extra = [Feature(prefix + name, name) for name in ("identity", "landmarks")]
    if schema.boxes and not layout.has("box_label"):
        extra += BOX_FEATURES
    extra += [Feature(f"image/object/{name}", BOX_FIELD + name) for name in schema.box_fields]
    return replace(layout, features=(*layout.features, *extra))


def _check_labels(layout: Layout, schema: Schema) -> None:
    found = {
        "class": f"{schema.label_size:,} classes",
        "attributes": "attributes",
        "number": "numeric targets",
        None: "no labels",
    }[schema.label_type]
    is_class, is_mtcnn = schema.label_type == "class", schema.layout == "mtcnn"
    if layout.has("one_hot") and schema.label_type != "attributes":
        needs = "attributes"
    elif layout.has("mtcnn_label", "mtcnn_one_hot") and not (
        is_mtcnn or (is_class and schema.label_size <= 2)
    ):
        needs = "an MTCNN list or two classes"
    elif layout.has(*BOX_SIDES) and not schema.boxes:
        needs, found = "boxes", "none"
    elif layout.name == "imagenet" and schema.label_type not in ("class", None):
        needs = "classes"
    else:
        return
    raise UsageError(f"--layout {layout.name} needs {needs}, but the source has {found}.")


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
    if image.encoding == "auto":
        return allowed[0]
    if image.encoding not in allowed:
        raise UsageError(
            f"--layout {layout.name} cannot go with --encoding {image.encoding}. "
            f"It takes {' or '.join(allowed)}."
        )
    return image.encoding


def _spec(content: str, image: ImageOptions, schema: Schema) -> FeatureSpec | None:
    """None where the source has nothing for this content."""
    sides = (None, None) if image.resize == "fit" else (image.height, image.width)
    shape = (*sides, image.channels)
    if content.startswith(BOX_FIELD):
        name = content.removeprefix(BOX_FIELD)
        dtype = "float32" if name in _FLOAT_BOX_FIELDS else "int64"
        return FeatureSpec(dtype, (None,)) if name in schema.box_fields else None
    labels = {
        "class": FeatureSpec("int64"),
        "attributes": FeatureSpec("int64", (schema.label_size,)),
        "number": FeatureSpec("float32", (schema.label_size,)),
        None: None,
    }
    specs = {
        "image": FeatureSpec("uint8", shape, "raw" if image.encoding == "raw" else "image"),
        "raw_image": FeatureSpec("uint8", shape, "raw"),
        "float_image": FeatureSpec("float32", shape),
        "label": labels[schema.label_type],
        "one_hot": FeatureSpec("float64", (schema.label_size, 2), "raw"),
        "class_name": FeatureSpec("string") if schema.label_type == "class" else None,
        "identity": FeatureSpec("int64") if schema.identity else None,
        "landmarks": FeatureSpec("float32", (schema.landmarks, 2)) if schema.landmarks else None,
        "mtcnn_one_hot": FeatureSpec("float32", (2,), "raw"),
        "mtcnn_roi": FeatureSpec("float32", (4,), "raw"),
        "mtcnn_landmarks": FeatureSpec("float32", (10,), "raw"),
        "box_label": FeatureSpec("int64", (None,)),
        "box_name": FeatureSpec("string", (None,)),
    }
    specs |= dict.fromkeys(BOX_SIDES, FeatureSpec("float32", (None,)))
    specs |= dict.fromkeys(
        ("id", "height", "width", "channels", "mtcnn_label"), FeatureSpec("int64")
    )
    return specs.get(content, FeatureSpec("string"))
