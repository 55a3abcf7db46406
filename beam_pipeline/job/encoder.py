"""Entries to serialized Examples. Plain functions; the DoFns only wrap them."""

import struct
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from beam_pipeline.core import limits
from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.geometry import Moved, move_annotations
from beam_pipeline.core.layouts import BOX_FIELD, BOX_SIDES
from beam_pipeline.core.record_format import RecordFormat
from beam_pipeline.core.rows import Entry, Schema
from beam_pipeline.images.convert import Picture, convert_image
from beam_pipeline.job.receipts import Tally, content_value, fingerprint
from beam_pipeline.records.example import ExampleWriter
from beam_pipeline.storage.image_files import read_image_file

Fetched: TypeAlias = tuple[Entry, tuple[bytes, int] | Rejected]
Getter: TypeAlias = Callable[[Entry, Picture, Moved], Any]

_NOTHING = Moved()
_MTCNN_CODES = (0, 1, -2, -1)  # by position in MTCNN_CLASSES
_UNIT_RANGE = np.arange(256, dtype="<f4") / 255


def fetch(entry: Entry) -> Fetched:
    """An entry with its file's bytes and stamp, or with the reason why it has none."""
    try:
        return entry, Rejected(entry.problem) if entry.problem else read_image_file(entry.path)
    except Rejected as reason:
        return entry, reason


class Encoder:
    def __init__(self, record: RecordFormat, schema: Schema) -> None:
        self._image, self._schema = record.image, schema
        self._kinds = {key: spec.kind for key, spec in record.features.items()}
        self._getters = [
            _getter(spec.content or "", spec.kind, record, schema)
            for spec in record.features.values()
        ]

    def encode(self, rows: Iterable[Fetched]) -> tuple[list[bytes], Tally]:
        """The records of the sound rows, in order. Safe to call from several threads."""
        writer, tally = ExampleWriter(self._kinds), Tally()
        records, labels, sizes = [], [], set()
        for entry, image in rows:
            tally.contents = fingerprint(tally.contents, entry.id, content_value(image))
            try:
                if isinstance(image, Rejected):
                    raise image
                tally.stamps = fingerprint(tally.stamps, entry.id, image[1])
                picture = convert_image(image[0], self._image)
                if len(picture.data) * 4 > limits.MAX_RECORD_BYTES:
                    raise Rejected("its record could pass protobuf's limit of 2 GiB; resize it")
                moved = _move(entry, picture, tally) if entry.annotations else _NOTHING
            except Rejected as reason:
                row = {"filename": entry.filename, "reason": str(reason)}
                tally.rejected.append(row | {"id": entry.id, "split": entry.split})
                continue
            records.append(writer.serialize([get(entry, picture, moved) for get in self._getters]))
            labels.append(entry.label)
            sizes.add(picture.placement.canvas)
            if picture.mended:
                tally.mended.append([entry.filename, picture.mended])
        tally.records = len(records)
        tally.add(Tally(sizes=[[height, width] for width, height in sizes]))
        self._count_labels(labels, tally)
        return records, tally

    def _count_labels(self, labels: list[Any], tally: Tally) -> None:
        if self._schema.label_type == "class":
            tally.labels.update(labels)
        elif self._schema.label_type == "attributes":
            bits, size = "".join(labels), self._schema.label_size
            tally.labels.update({i: bits[i::size].count("1") for i in range(size)})


def _move(entry: Entry, picture: Picture, tally: Tally) -> Moved:
    assert entry.annotations is not None
    moved = move_annotations(
        entry.annotations, entry.box_names, picture.placement, picture.orientation
    )
    tally.boxes.update(int(box.label) for box in moved.boxes)
    tally.boxes_clipped += moved.clipped
    tally.boxes_dropped += moved.dropped
    return moved


def _text(value: str) -> bytes:
    # A file name that is not UTF-8 on disk is still stored as UTF-8.
    return value.encode("utf-8", "backslashreplace")


def _floats(values: Sequence[float]) -> bytes:
    return struct.pack(f"<{len(values)}f", *values)


@lru_cache(maxsize=4096)
def _one_hot(bits: str) -> tuple[bytes]:
    return (np.eye(2, dtype="<f8")[[int(bit) for bit in bits]].tobytes(),)


def _mtcnn_values(count: int) -> Getter:
    return lambda e, p, m: (_floats(m.mtcnn if len(m.mtcnn) == count else [0] * count),)


def _getter(content: str, kind: str, record: RecordFormat, schema: Schema) -> Getter:
    """How to get a feature's value from an entry, its picture, and its moved annotations."""
    first = record.first_class
    if content.startswith(BOX_FIELD):
        at = schema.box_fields.index(name := content.removeprefix(BOX_FIELD))
        if name == "area":
            return lambda e, p, m: _floats(
                [box.fields[at] * scale for box, scale in zip(m.boxes, m.area_scales, strict=True)]
            )
        if kind == "float":
            return lambda e, p, m: _floats([box.fields[at] for box in m.boxes])
        return lambda e, p, m: [int(box.fields[at]) for box in m.boxes]
    if content in BOX_SIDES:
        side = content.removeprefix("box_")
        return lambda e, p, m: _floats([getattr(box, side) for box in m.boxes])
    labels: dict[str | None, Getter] = {
        "class": lambda e, p, m: (e.label + first,),
        "attributes": lambda e, p, m: [int(bit) for bit in e.label],
        "number": lambda e, p, m: _floats(e.label),
    }
    if content == "label":
        return labels[schema.label_type]
    getters: dict[str, Getter] = {
        "image": lambda e, p, m: (p.data,),
        "raw_image": lambda e, p, m: (p.data,),
        "float_image": lambda e, p, m: _UNIT_RANGE[np.frombuffer(p.data, np.uint8)].tobytes(),
        "id": lambda e, p, m: (e.id,),
        "filename": lambda e, p, m: (_text(e.filename),),
        "source_id": lambda e, p, m: (
            _text((e.annotations and e.annotations.source_id) or str(e.id)),
        ),
        "height": lambda e, p, m: (p.placement.canvas[1],),
        "width": lambda e, p, m: (p.placement.canvas[0],),
        "channels": lambda e, p, m: (record.image.channels,),
        "format": lambda e, p, m: (p.format.encode(),),
        "format_upper": lambda e, p, m: (p.format.upper().encode(),),
        "colorspace": lambda e, p, m: (record.image.color.upper().encode(),),
        "one_hot": lambda e, p, m: _one_hot(e.label),
        "class_name": lambda e, p, m: (_text(e.class_name or ""),),
        "identity": lambda e, p, m: (e.annotations and e.annotations.identity,),
        "landmarks": lambda e, p, m: _floats(m.landmarks),
        "mtcnn_label": lambda e, p, m: (_MTCNN_CODES[e.label],),
        "mtcnn_one_hot": lambda e, p, m: (_floats([e.label == 0, e.label == 1]),),
        "mtcnn_roi": _mtcnn_values(4),
        "mtcnn_landmarks": _mtcnn_values(10),
        "box_label": lambda e, p, m: [int(box.label) + first for box in m.boxes],
        "box_name": lambda e, p, m: [_text(name) for name in m.box_names],
    }
    return getters[content]
