"""Class folders as raw grey pixels: python gray_class_folders.py FOLDER OUTPUT"""

import sys

from beam_pipeline import reader
from beam_pipeline.job import Config, ImageOptions, convert

source, output = sys.argv[1:3]
info = convert(Config(source, output, image=ImageOptions(color="gray", encoding="raw")))

for record in reader.load(output):
    print(record["filename"].numpy().decode(), record["image"].shape, info.classes[record["label"]])
