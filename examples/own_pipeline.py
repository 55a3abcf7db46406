"""Our transforms in a pipeline of your own: python own_pipeline.py LABELS OUTPUT_PREFIX"""

import sys

import apache_beam as beam

from beam_pipeline.job import EncodeExamples, ImageOptions, LabelOptions, ReadLabels

labels, prefix = sys.argv[1:3]
with beam.Pipeline("FnApiRunner") as pipeline:
    _ = (
        pipeline
        | ReadLabels(labels, LabelOptions(attributes=["Eyeglasses", "Wearing_Hat"]))
        | beam.Filter(lambda row: row.id % 2 == 0)
        | EncodeExamples(ImageOptions(height=128, width=96))
        | beam.io.WriteToTFRecord(prefix, file_name_suffix=".tfrecord")
    )
