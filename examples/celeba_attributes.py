"""CelebA's attributes as one-hot labels: python celeba_attributes.py list_attr_celeba.txt OUTPUT"""

import sys

from beam_pipeline import reader
from beam_pipeline.job import Config, ImageOptions, LabelOptions, ShardOptions, convert

source, output = sys.argv[1:3]
wanted = ["Eyeglasses", "Wearing_Earrings", "Wearing_Hat", "Wearing_Necklace", "Wearing_Necktie"]
convert(
    Config(
        source,
        output,
        labels=LabelOptions(attributes=wanted),
        image=ImageOptions(height=128, width=96, color="bgr"),
        shards=ShardOptions(split="train=80%,test=rest"),
        layout="one-hot",
    )
)

batches = reader.load(output, batch_size=8, shuffle=True, as_supervised=True, dtype="float32")
images, labels = next(iter(batches))
print(images.shape, labels.shape)
