from types import SimpleNamespace

import numpy as np

from beam_pipeline.images.convert import Converter


def convert_image(data, options):
    """Takes one file through the converter's steps. `data` is what its record would store."""
    converter = Converter(options)
    picture = converter.convert(data, converter.survey(data))
    converter.fill(picture, room := np.full(picture.num_bytes, 99, np.uint8))
    return SimpleNamespace(**picture._asdict(), data=room.tobytes())
