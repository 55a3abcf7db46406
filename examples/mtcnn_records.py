"""MTCNN-style records, read as any tool's files would be: python mtcnn_records.py LIST OUTPUT"""

import sys

from beam_pipeline import reader
from beam_pipeline.job import Config, ImageOptions, convert

source, output = sys.argv[1:3]
convert(Config(source, output, image=ImageOptions(height=12, width=12), layout="mtcnn"))

features = {"image_raw": "uint8[12,12,3]", "label_raw": "float32[2]"}
batch = next(iter(reader.load_records(f"{output}/train-*", features, batch_size=4)))
print(batch["image_raw"].shape, batch["label_raw"].shape)
