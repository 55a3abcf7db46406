import io
from types import SimpleNamespace

import numpy as np
import pillow_heif
import tifffile

from beam_pipeline.core.options import ImageOptions
from beam_pipeline.images.convert import Converter


def convert_image(data, options):
    """Takes one file through the converter's steps. `data` is what its record would store."""
    converter = Converter(options)
    picture = converter.convert(data, converter.survey(data))
    return SimpleNamespace(**picture._asdict(), data=picture.content.tobytes())


def raw(data, **options):
    """The pixels that `--encoding raw` stores."""
    options = ImageOptions(encoding="raw", **options)
    result = convert_image(data, options)
    width, height = result.placement.canvas
    return np.frombuffer(result.data, f"<u{options.bits // 8}").reshape(height, width, -1)


def notes(data, **options):
    return " | ".join(convert_image(data, ImageOptions(**options)).notes)


def tiff(values, **options):
    tifffile.imwrite(buffer := io.BytesIO(), values, **options)
    return buffer.getvalue()


def heic(values, **options):
    """Lossless but for the change of colour model. 16 bits become 10."""
    mode = {3: "RGB", 4: "RGBA"}[values.shape[2]] + (";16" if values.itemsize == 2 else "")
    file = pillow_heif.from_bytes(mode, values.shape[1::-1], values.tobytes())
    file.save(buffer := io.BytesIO(), quality=-1, chroma=444, **options)
    return buffer.getvalue()


def distance(a, b):
    assert a.shape == b.shape
    return np.abs(a.astype(int) - b)
