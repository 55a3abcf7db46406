"""Writes records as other tools do, with TensorFlow alone."""

import tensorflow as tf


def _fill(feature, values):
    values = values if isinstance(values, list) else [values]
    if values:
        kind = {bytes: "bytes_list", int: "int64_list", float: "float_list"}[type(values[0])]
        getattr(feature, kind).value.extend(values)


def example(**features):
    message = tf.train.Example()
    for key, values in features.items():
        _fill(message.features.feature[key], values)
    return message


def sequence_example(context=None, **lists):
    message = tf.train.SequenceExample()
    for key, values in (context or {}).items():
        _fill(message.context.feature[key], values)
    for key, steps in lists.items():
        feature_list = message.feature_lists.feature_list[key]
        for values in steps:
            _fill(feature_list.feature.add(), values)
    return message


def write_records(path, messages):
    with tf.io.TFRecordWriter(str(path)) as writer:
        for message in messages:
            writer.write(message.SerializeToString())
    return path
