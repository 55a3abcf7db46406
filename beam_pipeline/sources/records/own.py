"""Reads this program's records by their manifest."""

from typing import Any

import numpy as np

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.features import COLUMN, IMAGE_CONTENTS
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.core.mask_values import KEEP
from beam_pipeline.dataset.samples import stored_pixels, stored_values
from beam_pipeline.fields.base import Values
from beam_pipeline.fields.columns import MISSING_INT
from beam_pipeline.fields.label import NO_LABEL
from beam_pipeline.fields.layouts import LAYOUTS
from beam_pipeline.fields.mtcnn import MTCNN_CLASSES
from beam_pipeline.sources.listing.class_reference import box_names_of, first_class_of
from beam_pipeline.sources.records.lines import Line, Outline, Recovered
from beam_pipeline.sources.records.values import (
    FIELD,
    POINTS,
    SIDES,
    AsFile,
    add_geometry,
    as_png,
    plain,
    short,
)

_LABELS = {"label", "class_name", "one_hot", "mtcnn_label"}
_TYPES = {"int64": "int", "float32": "float", "string": "str"}


class OwnRecords:
    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest
        self._specs = {str(spec.content): spec for spec in manifest.features.values()}
        self._picture = next(self._specs[c] for c in IMAGE_CONTENTS if c in self._specs)
        self._outline = self._described()

    def outline(self) -> Outline:
        return self._outline

    def _described(self) -> Outline:
        manifest, specs, first = self._manifest, self._specs, first_class_of(self._manifest)
        kind: Any = manifest.label_type if _LABELS & specs.keys() else None
        has_boxes = specs.keys() >= {*SIDES} and bool({"box_label", "box_name"} & specs.keys())
        box_names = list(box_names_of(manifest))
        return Outline(
            label_type=kind,
            names=list(manifest.classes[first:] if kind == "class" else manifest.attributes),
            boxes=has_boxes,
            box_names=box_names * has_boxes,
            box_fields=[c.removeprefix(FIELD) for c in specs if c.startswith(FIELD) and has_boxes],
            instance_masks=has_boxes and "instance_masks" in specs,
            keypoints=list(manifest.keypoints) * (has_boxes and specs.keys() >= {*POINTS}),
            masks="mask" in specs,
            mask_names=list(manifest.mask_classes),
            mask_values=KEEP if "mask" in specs else None,
            captions="captions" in specs,
            landmarks=(specs["landmarks"].shape[0] or 0) if "landmarks" in specs else 0,
            identity="identity" in specs,
            layout=manifest.layout if manifest.layout in LAYOUTS else None,
            unlabelled=[name for name, split in manifest.splits.items() if split.is_unlabelled],
            columns={
                content.removeprefix(COLUMN): ("list[{}]" if spec.shape else "{}").format(
                    _TYPES.get(spec.dtype)
                )
                for content, spec in specs.items()
                if content.startswith(COLUMN)
            },
        )

    def reading(self) -> list[str]:
        image, usual = self._manifest.image, {"color": "rgb", "bits": 8}
        given = [f"--{n} {getattr(image, n)}" for n in usual if getattr(image, n) != usual[n]]
        given += ["--encoding raw"] * (self._picture.encoding == "raw")
        return [f"To store the pictures as the records do, give {' '.join(given)}."] * bool(given)

    def recover(self, record: bytes, as_file: AsFile = as_png) -> Recovered:
        """Raises Rejected."""
        try:
            return self._recover(stored_values(record, self._manifest), as_file)
        except (LookupError, TypeError, ValueError) as error:
            raise Rejected(f"its values do not fit the manifest ({error})") from None

    def _recover(self, values: Values, as_file: AsFile) -> Recovered:
        def one(content: str) -> Any:
            return plain(values[content][0]) if content in values else None

        if self._picture.encoding == "image":
            picture = values["image"][0]
        else:
            picture = as_file(stored_pixels(values, self._manifest))
        line = Line(one("filename") or "", label=self._label(values), identity=one("identity"))
        line.source_id = one("source_id")
        line.captions = list(map(plain, values.get("captions", ())))
        for name, kind in self._outline.columns.items():
            items = [None if v == MISSING_INT else plain(v) for v in values[COLUMN + name]]
            line.columns[name] = items if kind.startswith("list") else items[0]
        if self._manifest.classes == MTCNN_CLASSES:
            listed = (values.get(content, ()) for content in ("mtcnn_roi", "mtcnn_landmarks"))
            line.mtcnn = next((list(map(short, some)) for some in listed if np.any(some)), [])
        if np.isnan(values.get("landmarks", ())).any():  # in an unlabelled split
            values = {**values, "landmarks": ()}
        names = [self._manifest.box_classes[label] for label in values.get("box_label", ())]
        names = names or list(map(plain, values.get("box_name", ())))
        if self._outline.boxes:
            add_geometry(line, values, names, picture)
        else:
            add_geometry(line, {"landmarks": values.get("landmarks", ())}, (), picture)
        return Recovered(line, picture, values["mask"][0] if "mask" in values else None)

    def _label(self, values: Values) -> Any:
        """None in an unlabelled split."""
        if self._outline.label_type == "class":
            if (numbers := values.get("label", values.get("mtcnn_label"))) is None:
                return plain(values["class_name"][0]) or None
            is_absent = numbers[0] == NO_LABEL and "label" in values
            return None if is_absent else self._manifest.classes[numbers[0]]
        if self._outline.label_type == "attributes":
            flags = values["label"] if "label" in values else values["one_hot"][1::2]
            return list(map(int, flags)) if all(flag >= 0 for flag in flags) else None
        if not self._outline.label_type or np.isnan(values["label"]).all():
            return None
        return list(map(short, values["label"]))
