"""Which library reads which format. Each is imported when its first file comes."""

from beam_pipeline.images.depth import Samples
from beam_pipeline.images.formats import Outline
from beam_pipeline.images.png import png_outline, read_png, with_clear_gray


def read_outline(data: bytes, kind: str) -> Outline:
    """Reads the header only."""
    if kind == "png":
        return png_outline(data)
    from beam_pipeline.images import pillow

    return Outline(*pillow.open_image(data).size)


def read_samples(data: bytes, kind: str) -> Samples:
    """The first picture of a file. Its size is checked before it is decoded."""
    from beam_pipeline.images import pillow

    if kind != "png":
        return pillow.samples_of(pillow.open_image(data))
    png = read_png(data)
    if png.bits == 16:
        from beam_pipeline.images.opencv import png_samples

        samples = png_samples(png)
        if (count := samples.values.shape[2]) > 2:
            samples = samples._replace(values=samples.values[..., [2, 1, 0, 3][:count]])
        return samples._replace(order="rgb")
    image = pillow.open_image(png.data)
    if png.clear_gray is not None:
        image.info.pop("transparency", None)
    return with_clear_gray(pillow.samples_of(image)._replace(orientation=png.orientation), png)
