"""The tutorial draws its own images, so it needs no input files."""

import random

import numpy as np
import tensorflow as tf
from PIL import Image


def check(names):
    assert names["accuracy"] > 0.9
    with Image.open("preview.png") as preview:
        assert min(preview.size) > 64


def clean_up(names):
    """Undoes keras.utils.set_random_seed, since other tests expect unseeded draws to differ."""
    random.seed()
    np.random.seed()
    tf.random.set_seed(None)
