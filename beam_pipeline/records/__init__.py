"""This package reads and writes tf.train.Example and TFRecord files, without TensorFlow.

It also defines the two binary files that a dataset keeps beside its shards: offsets.bin and
ledger.bin.
"""
