"""tf.train.Example on the protobuf runtime alone.

The messages live in a pool of their own, so TensorFlow can be imported beside them. `Features`
declares its map as the repeated entry that a map is on the wire: the bytes mean the same, and
their order is ours rather than the runtime's.
"""

from collections.abc import Callable, Sequence
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

_FIELD = descriptor_pb2.FieldDescriptorProto
# For each message, its fields from number 1: name, type, and whether it repeats.
_MESSAGES: dict[str, list[tuple[str, Any, bool]]] = {
    "BytesList": [("value", _FIELD.TYPE_BYTES, True)],
    "FloatList": [("value", _FIELD.TYPE_FLOAT, True)],
    "Int64List": [("value", _FIELD.TYPE_INT64, True)],
    "Feature": [
        ("bytes", "BytesList", False),
        ("float", "FloatList", False),
        ("int64", "Int64List", False),
    ],
    "Entry": [("key", _FIELD.TYPE_STRING, False), ("value", "Feature", False)],
    "Features": [("feature", "Entry", True)],
    "Example": [("features", "Features", False)],
}


def _message_classes(*names: str) -> list[Any]:
    file = descriptor_pb2.FileDescriptorProto(name="example.proto", syntax="proto3")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        if name == "Feature":
            message.oneof_decl.add(name="kind")
        for number, (field_name, kind, repeated) in enumerate(fields, 1):
            label = _FIELD.LABEL_REPEATED if repeated else _FIELD.LABEL_OPTIONAL
            field = message.field.add(name=field_name, number=number, label=label)
            if isinstance(kind, str):
                field.type, field.type_name = _FIELD.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = kind
            if name == "Feature":
                field.oneof_index = 0
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return [message_factory.GetMessageClass(pool.FindMessageTypeByName(name)) for name in names]


_Example, _BytesList = _message_classes("Example", "BytesList")
_REUSES = 32  # protobuf frees a message's old values only with the message


class ExampleWriter:
    """Serializes Examples that all have the same features. For one thread at a time.

    A value is a sequence of bytes, of ints, or for a float list its little-endian float32 bytes.
    Filling one message again and again takes half the time of building each anew.
    """

    def __init__(self, kinds: dict[str, str]) -> None:
        self._kinds = kinds
        self._uses_left = 0

    def _renew(self) -> None:
        self._example = _Example()
        self._setters: list[Callable[[Any], object]] = []
        for key, kind in self._kinds.items():
            values = getattr(self._example.features.feature.add(key=key).value, kind)
            values.SetInParent()
            self._setters.append(_float_setter(values) if kind == "float" else _setter(values))
        self._uses_left = _REUSES

    def serialize(self, values: Sequence[Any]) -> bytes:
        if self._uses_left <= 0:
            self._renew()
        for setter, value in zip(self._setters, values, strict=True):
            setter(value)
        data: bytes = self._example.SerializeToString()
        self._uses_left -= 1 + (len(data) >> 17)
        return data


def _setter(message: Any) -> Callable[[Any], object]:
    values = message.value

    def set_values(new: Sequence[Any]) -> None:
        values[:] = new

    return set_values


def _float_setter(message: Any) -> Callable[[Any], object]:
    # On the wire, packed floats are one bytes value. This spares a Python float for each pixel.
    return lambda packed: message.ParseFromString(_BytesList(value=[packed]).SerializeToString())


def parse_example(record: bytes) -> dict[str, tuple[str | None, Sequence[Any]]] | None:
    """Each feature's kind and values, or None if the record is not an Example."""
    try:
        example = _Example.FromString(record)
    except DecodeError:
        return None
    if record and not example.HasField("features"):
        return None
    features = {}
    for entry in example.features.feature:
        kind = entry.value.WhichOneof("kind")
        features[entry.key] = (kind, getattr(entry.value, kind).value if kind else ())
    return features
