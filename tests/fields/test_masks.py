"""What the values of a mask become."""

import io

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageFilter

from beam_pipeline import UsageError
from beam_pipeline.job import Config, ImageOptions, LabelOptions, ShardOptions, convert
from tests.support.making import encoded, inodes, listing_of
from tests.support.scenes import HEIGHT, WIDTH, photos, png, records_of, unpng
from tests.support.trees import write_tree

PALETTE = [0, 0, 0, 200, 0, 0, 0, 200, 0]


def stripes(*values, dtype=np.uint8):
    columns = np.array(values, dtype)[np.arange(WIDTH) * len(values) // WIDTH]
    return np.ascontiguousarray(np.broadcast_to(columns, (HEIGHT, *columns.shape)))


def tiff(values):
    tifffile.imwrite(buffer := io.BytesIO(), values)
    return buffer.getvalue()


def tree(top, *masks):
    names = [f"{at:03d}" for at in range(len(masks))]
    files = {f"masks/{name}.png": data for name, data in zip(names, masks, strict=True)}
    return write_tree(top, [], photos("images/", names) | files)


def stored(top, *masks, image=None, **options):
    key, records = (
        "image/segmentation/class/encoded",
        records_of(tree(top, *masks), image, **options),
    )
    return [one if isinstance(one, str) else unpng(one[key][0]) for one in records.values()]


COLOURS = png(stripes((0, 0, 0), (255, 0, 0), (255, 255, 255)))
SOFT = encoded(stripes(0, 255, 0), quality=60)
PALETTED = Image.open(io.BytesIO(png(stripes(0, 2, 1), palette=PALETTE)))


@pytest.mark.parametrize(
    ("mask", "values", "classes"),
    [
        (png(stripes(0, 7, 255)), None, (0, 7, 255)),
        (encoded(PALETTED, "PNG", bits=2, transparency=0), None, (0, 2, 1)),
        *(
            (encoded(PALETTED, kind, optimize=False), None, (0, 2, 1))
            for kind in ("GIF", "BMP", "TIFF")
        ),
        (png(stripes(0, 1), palette=[255] * 3 + [0] * 3), None, (1, 0)),
        (png(stripes(0, 1), bool), None, (0, 1)),
        (png(stripes((0, 0, 0), (3, 3, 3))), None, (0, 3)),
        (png(stripes((0, 0, 0, 0), (255, 255, 255, 255))), None, (0, 1)),
        (png(stripes(0, 255)), None, (0, 1)),
        (png(stripes(0, 255)), "keep", (0, 255)),
        (png(stripes(0, 65535, dtype=int), np.uint16), None, (0, 1)),
        (png(stripes(255, 26001, dtype=int), np.uint16), None, (255, 26001)),
        (tiff(stripes(0, 300, dtype=np.int32)), None, (0, 300)),
        (tiff(stripes(0, 2, dtype=np.float32)), None, (0, 2)),
        (encoded(stripes(0, 255, 0), quality=60), None, (0, 1, 0)),
        (png(stripes(1, 2, 3, 9)), "2=0, 1=1,3-9=ignore", (1, 0, 255, 255)),
        (COLOURS, "#FF0000=car,#000000=road,#ffffff=car", (1, 0, 0)),
        (encoded(PALETTED, "PNG"), "#000000=0,#00c800=5,#c80000=ignore", (0, 5, 255)),
    ],
    ids=range(19),
)
def test_values(tmp_path, mask, values, classes):
    assert (stored(tmp_path, mask, mask_values=values)[0] == stripes(*classes, dtype=int)).all()


def test_a_grey_palette_goes_by_its_index_with_a_warning(tmp_path, warnings):
    assert stored(tmp_path, encoded(stripes(0, 3, 255), "GIF"))[0].max() == 2
    assert "the grey 3 is the class 1" in warnings[0]


def test_soft_edges_are_cut_at_the_middle(tmp_path):
    soft = Image.fromarray(stripes(0, 255)).filter(ImageFilter.GaussianBlur(4))
    assert (stored(tmp_path, encoded(soft, "PNG"))[0] == stripes(0, 1)).all()


@pytest.mark.parametrize(
    ("masks", "message"),
    [
        ([COLOURS], "are colours.*--mask-values '#000000=0,#ffffff=1,#ff0000=2'"),
        ([png(stripes(0, 128, 255))], "shades of grey.*'0=0,128=1,255=2'"),
        ([encoded(stripes(0, 0, 100, 255, 255, 0, 0), quality=60)], "areas of grey"),
        ([encoded(stripes(0, 1, 2))], "JPEGs, which blur"),
        ([png(np.random.default_rng(0).integers(0, 200, (HEIGHT, WIDTH)))], "photos or depth maps"),
        ([png(stripes(0, 1), palette=p) for p in (PALETTE, PALETTE[::-1])], "different colours"),
    ],
    ids=range(6),
)
def test_a_mapping_that_cannot_be_told_is_asked_for(tmp_path, masks, message):
    with pytest.raises(UsageError, match=message):
        listing_of(tree(tmp_path, *masks))


@pytest.mark.parametrize("text", ["", "0", "0=a,1=2", "0-5=a,3=b", "5-1=a", "#fff=a", "0=70000"])
def test_bad_mask_values(text):
    with pytest.raises(UsageError, match="--mask-values"):
        LabelOptions(mask_values=text)


def test_one_mask_among_many_empty_ones_shows_that_255_is_a_class(tmp_path):
    masks = [png(stripes(0))] * 100
    masks[1] = png(stripes(0, 255))
    assert stored(tmp_path, *masks)[1].max() == 1


@pytest.mark.parametrize(
    ("usual", "odd", "options", "reason"),
    [
        ((0, 255), png(stripes(0, 3)), {}, "the value 3, which has no class"),
        (SOFT, png(stripes(0, 1)), {}, "not black and white"),
        (SOFT, png(stripes(0, 100, 255)), {}, "not black and white"),
        (
            encoded(PALETTED, "PNG"),
            png(stripes(0, 1), palette=[0, 0, 0, 0, 200, 0]),
            {},
            "#00c800 at the index 1",
        ),
        ((0, 1), COLOURS, {}, "the colour #ff0000, unlike"),
        ((0, 1), png(stripes(0, 256, dtype=int), np.uint16), {}, "the value 256, unlike"),
        ((0, 1), png(stripes(0, 2)), {"classes": ["a", "b"]}, "only 2 named classes"),
        ((0, 1), encoded(stripes(0, 1)), {}, "is a JPEG"),
        ((0, 1), png(stripes(0, 1)[1:]), {}, "its mask is 80×49, but the image is 80×50"),
        ((0, 1), png(stripes(0, 1))[:-20], {}, "its mask 001.png: the PNG's data ends early"),
        ((0, 1), png(stripes((0, 0), (0, 255))), {}, "alpha channel"),
        ((0, 1), tiff(stripes(0, 0.5, dtype=np.float32)), {}, "not all whole numbers"),
    ],
    ids=range(12),
)
def test_a_mask_unlike_the_sampled_ones_rejects_its_picture(tmp_path, usual, odd, options, reason):
    masks = [usual if isinstance(usual, bytes) else png(stripes(*usual))] * 70
    masks[1] = odd
    assert reason in stored(tmp_path, *masks, **options)[1]


@pytest.mark.parametrize(("dtype", "ignore"), [(np.uint8, 255), (np.uint16, 65535)])
def test_resizing_blends_nothing_and_padding_is_ignored(tmp_path, dtype, ignore):
    image = ImageOptions(height=33, width=33, resize="pad", interpolation="cubic")
    (mask,) = stored(tmp_path, png(stripes(*[0, 20] * 9), dtype), image=image)
    assert mask.dtype == dtype and set(mask[6:27].flat) == {0, 20}
    assert (mask[:6] == ignore).all() and (mask[27:] == ignore).all()


@pytest.mark.slow
def test_the_manifest_counts_pixels_and_a_changed_mask_is_noticed(tmp_path):
    source, out = tree(tmp_path / "in", png(stripes(0, 1)), png(stripes(1, 255))), tmp_path / "out"
    settings = {"labels": LabelOptions(classes=["sky", "sea", "ship"])}
    settings["shards"] = ShardOptions(num_shards=2, shuffle=False)
    manifest = convert(Config(source, out, **settings))
    assert (manifest.layout, manifest.mask_classes, manifest.mask_ignore) == (
        "segmentation",
        ("sky", "sea", "ship"),
        255,
    )
    assert manifest.splits["train"].pixel_counts == {"sky": 2000, "sea": 4000, "(ignored)": 2000}
    before = inodes(out)
    (source / "masks/001.png").touch()
    assert convert(Config(source, out, **settings)) == manifest and inodes(out) == before
    (source / "masks/001.png").write_bytes(png(stripes(2, 255)))
    with pytest.raises(UsageError, match="images or masks have since changed"):
        convert(Config(source, out, **settings))
    manifest = convert(Config(source, out, overwrite=True, **settings))
    assert manifest.splits["train"].pixel_counts["ship"] == 2000
    assert len(before.items() & inodes(out).items()) == 1


def test_another_mapping_is_another_dataset(tmp_path):
    source = tree(tmp_path / "in", png(stripes(0, 255)))
    assert convert(Config(source, tmp_path / "out")).mask_classes == ("0", "1")
    with pytest.raises(UsageError, match="other rows or labels"):
        convert(Config(source, tmp_path / "out", labels=LabelOptions(mask_values="0=1,255=0")))
