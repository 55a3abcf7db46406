"""Parses tf.train.Example and SequenceExample with the protobuf runtime alone.

The messages live in a descriptor pool of their own, so TensorFlow can be imported beside them.
`Features` declares its map as the repeated entry that a map is on the wire. An Example is, on the
wire, a SequenceExample without feature lists, so one message serves for both.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

_FIELD = descriptor_pb2.FieldDescriptorProto
# Each message's fields, numbered from 1: the name, the type, and whether the field is repeated.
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
    "FeatureList": [("feature", "Feature", True)],
    "ListEntry": [("key", _FIELD.TYPE_STRING, False), ("value", "FeatureList", False)],
    "FeatureLists": [("feature_list", "ListEntry", True)],
    "Example": [("features", "Features", False), ("feature_lists", "FeatureLists", False)],
}


def _example_class() -> Any:
    """Builds the protobuf class of an Example from `_MESSAGES`, in place of generated code."""
    file = descriptor_pb2.FileDescriptorProto(name="example.proto", syntax="proto3")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        if name == "Feature":
            message.oneof_decl.add(name="kind")
        for number, (field_name, field_type, repeated) in enumerate(fields, 1):
            label = _FIELD.LABEL_REPEATED if repeated else _FIELD.LABEL_OPTIONAL
            field = message.field.add(name=field_name, number=number, label=label)
            if isinstance(field_type, str):
                field.type, field.type_name = _FIELD.TYPE_MESSAGE, f".{field_type}"
            else:
                field.type = field_type
            if name == "Feature":
                field.oneof_index = 0
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Example"))


_Example = _example_class()


Feature: TypeAlias = tuple[str | None, Sequence[Any]]  # "bytes", "float", "int64" or None; values


class Parsed(NamedTuple):
    """The content of an Example or a SequenceExample."""

    features: dict[str, Feature]  # an Example's features, or a SequenceExample's context
    feature_lists: dict[str, list[Feature]]  # a feature for each step


def parse_record(record: bytes) -> Parsed | None:
    """Parses a record, or returns None if it is neither an Example nor a SequenceExample."""
    try:
        example = _Example.FromString(record)
    except DecodeError:
        return None
    lists = example.feature_lists.feature_list
    if record and not example.HasField("features") and not lists:
        return None  # another kind of message, all of whose fields were skipped as unknown
    return Parsed(
        {entry.key: _kind_and_values(entry.value) for entry in example.features.feature},
        {entry.key: [_kind_and_values(step) for step in entry.value.feature] for entry in lists},
    )


def parse_example(record: bytes) -> dict[str, Feature] | None:
    """Returns each feature's kind and values, or None if the record is not an Example."""
    parsed = parse_record(record)
    return parsed.features if parsed else None


def _kind_and_values(message: Any) -> Feature:
    kind = message.WhichOneof("kind")
    if kind is None:  # the feature holds no list at all
        return None, ()
    return kind, getattr(message, kind).value
