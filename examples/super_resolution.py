"""Draw shapes in two sizes, and learn to enlarge them: python super_resolution.py FOLDER"""

import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from PIL import Image, ImageDraw

from beam_pipeline import reader
from beam_pipeline.job import convert

top, chance = Path(sys.argv[1]), np.random.default_rng(0)
for folder in ("small", "large"):
    (top / folder).mkdir(parents=True, exist_ok=True)
for number in range(200):
    large = Image.new("RGB", (96, 64), tuple(chance.integers(0, 256, 3)))
    pen = ImageDraw.Draw(large)
    for draw in (pen.ellipse, pen.rectangle) * 6:
        x, y, side = chance.integers(0, 80), chance.integers(0, 50), chance.integers(6, 30)
        draw((x, y, x + side, y + side), tuple(chance.integers(0, 256, 3)))
    large.save(top / f"large/{number}.png")
    large.reduce(2).save(top / f"small/{number}.png")

convert(top / "small", top / "out", pair={"large": top / "large"}, split="train=80%,test=20%")

pairs = {"as_supervised": True, "target": "large", "scale": True, "batch_size": 8}
patches = {"height": 16, "width": 16, "resize": "patch", "flip": True}
train = reader.load(top / "out", "train", shuffle=True, seed=0, epochs=40, **patches, **pairs)
test = reader.load(top / "out", "test", **pairs)

# The model predicts what bicubic scaling misses.
keras.utils.set_random_seed(0)
small = keras.Input((None, None, 3))
bicubic = keras.layers.UpSampling2D(2, interpolation="bicubic")(small)
hidden = keras.layers.Rescaling(2, offset=-1)(small)
for _ in range(2):
    hidden = keras.layers.Conv2D(32, 3, padding="same", activation="relu")(hidden)
detail = keras.layers.Conv2DTranspose(3, 4, 2, padding="same", kernel_initializer="zeros")(hidden)
model = keras.Model(small, bicubic + detail)
model.compile(keras.optimizers.Adam(0.003), "mse")
model.fit(train, shuffle=False, verbose=2)

for name, enlarge in (("Bicubic", keras.Model(small, bicubic)), ("Model", model)):
    scores = [tf.image.psnr(tf.clip_by_value(enlarge(x), 0, 1), y, 1) for x, y in test]
    print(f"{name} PSNR: {np.mean(np.concatenate(scores)):.2f} dB")
