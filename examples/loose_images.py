"""Batches straight from a folder of images: python loose_images.py FOLDER"""

import sys

from beam_pipeline import reader

batches = reader.load_images(
    sys.argv[1], height=180, width=180, color="gray", batch_size=10, epochs=5, scale=True
)
print(len(batches), next(iter(batches)).shape)
