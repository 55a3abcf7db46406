"""A pipeline of your own whose records stay in the Python workers, as Flink needs.

    python own_pipeline_on_flink.py LABELS NEW_FOLDER --runner FnApiRunner
    python own_pipeline_on_flink.py LABELS NEW_FOLDER --runner FlinkRunner --setup_file ./setup.py …

Beam's WriteToTFRecord has a side input, so Flink would pass it every record through the JVM.
This writer has none. It writes a file for each bundle, and only the files' names leave its stage.
All of the source's splits go into these files. To keep them apart, filter by `row.split`.
"""

import struct
import sys
import uuid

import apache_beam as beam
import google_crc32c
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.transforms.window import GlobalWindows

from beam_pipeline.job import EncodeExamples, ImageOptions, ReadLabels


def with_checksum(data):
    """Appends the masked CRC-32C that follows each of a TFRecord's length and data."""
    crc = google_crc32c.value(data)
    return data + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


class WriteBundle(beam.DoFn):
    def __init__(self, folder):
        self.folder = folder

    def start_bundle(self):
        self.path, self.file = FileSystems.join(self.folder, f".{uuid.uuid4().hex}"), None

    def process(self, record):
        if self.file is None:
            self.file = FileSystems.create(self.path)
        self.file.write(with_checksum(struct.pack("<Q", len(record))) + with_checksum(record))

    def finish_bundle(self):
        if self.file is not None:
            self.file.close()
            yield GlobalWindows.windowed_value(("all", self.path))


def publish(paths, folder):
    """Only bundles that succeeded name their files, so a retry adds no record twice."""
    paths = sorted(paths)
    for number, path in enumerate(paths):
        if FileSystems.exists(path):  # this step can be retried too
            name = f"records-{number:05}-of-{len(paths):05}.tfrecord"
            FileSystems.rename([path], [FileSystems.join(folder, name)])


labels, output, *flags = sys.argv[1:]
if FileSystems.match([FileSystems.join(output, "records-*")])[0].metadata_list:
    sys.exit(f"{output} has records already, and the new ones would join them.")
with beam.Pipeline(options=PipelineOptions(flags)) as pipeline:
    _ = (
        pipeline
        | ReadLabels(labels)
        | EncodeExamples(ImageOptions(height=128, width=96))
        | beam.ParDo(WriteBundle(output))
        | beam.GroupByKey()
        | beam.Values()
        | beam.Map(publish, output)
    )
