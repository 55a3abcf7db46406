"""Images in other tools' records, and loose ones, come out as `convert` decodes them."""

import sys

import cv2
import imagecodecs
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from beam_pipeline import DatasetError, reader
from beam_pipeline.dataset.foreign import image_decoding, scanning
from beam_pipeline.job import ImageOptions
from beam_pipeline.tools.inspect import inspect
from beam_pipeline.tools.preview import preview
from beam_pipeline.tools.verify import verify
from tests.support.making import encoded, exif, picture, stored_as
from tests.support.pictures import convert_image, heic, tiff
from tests.support.records import example, write_records

RGB = Image.fromarray(picture())
RGBA = np.dstack([picture(), picture(1)[..., 0]])
DEEP = np.random.default_rng(0).integers(0, 2**16, (24, 36, 4), np.uint16)
DEPTHS = np.uint16([[1, 200], [1500, 30000]])[..., None]


def png(pixels):
    order = [0] if pixels.shape[2] == 1 else [2, 1, 0, 3][: pixels.shape[2]]
    return cv2.imencode(".png", pixels[..., order])[1].tobytes()


SHALLOW_FILES = {
    "jpeg": encoded(RGB),
    "gray jpeg": encoded(RGB.convert("L")),
    "cmyk jpeg": encoded(Image.frombytes("CMYK", (36, 24), RGBA.tobytes())),
    "jpeg without its end": encoded(RGB)[:-2],
    "png": encoded(RGB, "PNG"),
    "1-bit png": encoded(RGB.convert("1"), "PNG"),
    "palette png": encoded(RGB.quantize(9), "PNG"),
    "clear palette png": encoded(RGB.quantize(9), "PNG", transparency=2),
    "clear gray png": encoded(
        RGB.convert("L"), "PNG", transparency=RGB.convert("L").getpixel((5, 5))
    ),
    "clear png with a long header": encoded(
        RGB.quantize(9), "PNG", transparency=2, icc_profile=DEEP.tobytes() + DEEP.T.tobytes()
    ),
    "alpha png": encoded(RGBA, "PNG"),
    "gray alpha png": encoded(Image.fromarray(RGBA).convert("LA"), "PNG"),
    "bmp": encoded(RGB, "BMP"),
    "palette bmp": encoded(RGB.quantize(9), "BMP"),
    "webp": encoded(RGB, "WEBP"),
    "alpha webp": encoded(RGBA, "WEBP"),
    "gif": encoded(RGB, "GIF"),
    "tiff": encoded(RGB, "TIFF", compression="tiff_lzw"),
    "cmyk tiff": tiff(RGBA, photometric="separated"),
    "negative gray tiff": tiff(RGBA[..., 0], photometric="miniswhite"),
    "palette tiff": encoded(RGB.quantize(9), "TIFF"),
    "alpha tiff": encoded(RGBA, "TIFF"),
    "ppm": encoded(RGB, "PPM"),
    "pgm": encoded(RGB.convert("L"), "PPM"),
    "avif": encoded(RGB, "AVIF"),
    "gray avif": encoded(RGB.convert("L"), "AVIF"),
    "alpha avif": encoded(RGBA, "AVIF"),
    "heic": heic(picture()),
    "alpha heic": heic(RGBA),
}
DEEP_FILES = {
    "16-bit gray png": png(DEEP[..., :1]),
    "16-bit png": png(DEEP[..., :3]),
    "16-bit alpha png": png(DEEP),
    "16-bit tiff": encoded(DEEP[..., 0], "TIFF"),
    "planar tiff": tiff(DEEP[..., :3].transpose(2, 0, 1), photometric="rgb", planarconfig=2),
    "12-bit gray tiff": tiff(DEEP[..., 0] >> 4, bitspersample=12),
    "10-bit avif": imagecodecs.avif_encode(DEEP[..., :3] >> 6, 100, bitspersample=10),
    "10-bit heic": heic(DEEP[..., :3]),
    "16-bit pgm": b"P5 36 24 65535\n" + DEEP[..., 0].astype(">u2").tobytes(),
}
FILES = SHALLOW_FILES | DEEP_FILES


def converted(data, color="rgb", bits=8):
    stored = convert_image(data, ImageOptions(encoding="raw", color=color, bits=bits))
    return np.frombuffer(stored.data, f"uint{bits}").reshape(*stored.placement.canvas[::-1], -1)


def records_of(tmp_path, files):
    return write_records(tmp_path / "a.tfrecord", [example(image=data) for data in files])


def images(path, *arguments, **options):
    return [one["image"].numpy() for one in reader.load_records(path, *arguments, **options)]


def sheet_of(path):
    preview([str(path)], str(path.parent / "sheet.png"), None, 24)
    return np.asarray(Image.open(path.parent / "sheet.png"))


@pytest.mark.slow
def test_each_format_is_inferred_and_only_alpha_gets_a_warning(tmp_path, warnings):
    path = write_records(tmp_path / "a.tfrecord", [example(**FILES)])
    (record,) = reader.load_records(path)
    for name, data in FILES.items():
        is_gray = any(word in name for word in ("gray", "pgm", "1-bit", "16-bit tiff"))
        wanted = converted(data, "gray" if is_gray else "rgb", 16 if name in DEEP_FILES else 8)
        np.testing.assert_array_equal(record[name], wanted, name, strict=True)
    clear = sorted(name for name in FILES if "alpha" in name or "clear" in name)
    assert [words.split("'")[1] for words in warnings] == clear
    assert not verify([str(path)], decode=True).faults


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize(("color", "channels"), [("rgb", 3), ("gray", 1)])
def test_all_formats_in_one_feature_and_as_loose_files(tmp_path, color, channels, bits):
    wanted = np.stack([converted(data, color, bits) for data in FILES.values()])
    description = {"image": f"uint{bits}[24,36,{channels}]"}
    (batch,) = images(records_of(tmp_path, FILES.values()), description, batch_size=50)
    np.testing.assert_array_equal(batch, wanted, strict=True)
    for number, data in enumerate(FILES.values()):
        (tmp_path / f"{number:02}.png").write_bytes(data)
    (batch,) = reader.load_images(tmp_path / "*.png", color=color, bits=bits, batch_size=50)
    np.testing.assert_array_equal(batch, wanted, strict=True)


def test_ordinary_files_stay_in_tensorflow(tmp_path, monkeypatch):
    monkeypatch.setattr(image_decoding.FeatureDecoder, "__call__", lambda *_: 1 / 0)
    names = ["jpeg", "gray jpeg", "png", "palette png", "1-bit png"]
    assert len(images(records_of(tmp_path, [FILES[name] for name in names]))) == 5
    assert len(images(records_of(tmp_path, [FILES["16-bit png"]]))) == 1


def test_16_bits_are_kept_or_cut_with_a_warning(tmp_path, warnings):
    path = records_of(tmp_path, [png(DEPTHS)] * 2)
    report, names = inspect([str(path)]), {}
    assert "uint16[2,2,1]" in "".join(report.lines)
    exec(report.data["code"], names)
    for dataset in (names["ds"], reader.load_records(path, {"image": "image"})):
        np.testing.assert_array_equal(next(iter(dataset))["image"], DEPTHS, strict=True)
    assert not warnings
    assert images(path, {"image": "uint8[2,2,1]"})[1].ravel().tolist() == [0, 1, 6, 117]
    assert len(warnings) == 1 and 'cut to 8. Describe it as "uint16[2,2,1]"' in warnings[0]


def test_mixed_depths_share_one_scale(tmp_path, warnings):
    found = images(records_of(tmp_path, [FILES["png"], FILES["16-bit png"]]))
    assert np.array_equal(found, [picture().astype(int) * 257, DEEP[..., :3]])
    assert len(warnings) == 1 and "multiplied by 257" in warnings[0]


def test_files_beyond_the_scan_are_decoded_as_rightly(tmp_path, monkeypatch, warnings):
    monkeypatch.setattr(scanning, "_SCANNED_RECORDS", 1)
    files = [FILES[name] for name in ("png", "png", "alpha png", "tiff", "16-bit png")]
    assert np.array_equal(images(records_of(tmp_path, files)), list(map(converted, files)))
    assert len(warnings) == 1 and "cut to 8" in warnings[0]


def test_four_channels_keep_the_alpha(tmp_path):
    files = [FILES["alpha png"], encoded(RGBA, "TIFF"), FILES["png"]]
    opaque = np.asarray(RGB.convert("RGBA"))
    found = images(records_of(tmp_path, files), {"image": "image[?,?,4]"})
    assert np.array_equal(found, [RGBA, RGBA, opaque])


def test_the_warning_of_alpha_gives_both_ways_out(tmp_path, warnings):
    path = records_of(tmp_path, [FILES["alpha png"]])
    (blended,) = images(path, {"image": "image"})
    kept, confirmed = warnings[0].split('"')[1::2]
    assert np.array_equal(images(path, {"image": kept})[0], RGBA)
    assert np.array_equal(images(path, {"image": confirmed})[0], blended) and len(warnings) == 1


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_exif_orientation_is_applied_when_asked(tmp_path, warnings, kind):
    turns = range(1, 9)
    files = [encoded(stored_as(picture(), n), kind, exif=exif(n)) for n in turns]
    path, upright = records_of(tmp_path, files), list(map(converted, files))
    assert np.array_equal(images(path, upright=True, batch_size=8)[0], upright)
    for found, wanted, turn in zip(images(path, upright=False), upright, turns, strict=True):
        assert np.array_equal(found, stored_as(wanted, turn))
    assert not warnings
    assert images(path)[5].shape == (36, 24, 3)
    assert len(warnings) == 1 and "upright=True" in warnings[0]


@pytest.mark.parametrize("kind", ["TIFF", "AVIF", "HEIC"])
def test_a_turn_that_is_part_of_the_format_is_always_applied(tmp_path, warnings, kind):
    stored, tags = stored_as(picture(), 6), exif(6)
    data = (
        heic(np.asarray(stored), exif=tags) if kind == "HEIC" else encoded(stored, kind, exif=tags)
    )
    (found,) = images(records_of(tmp_path, [data]))
    assert found.shape == (24, 36, 3) and np.array_equal(found, converted(data)) and not warnings


def test_preview_draws_boxes_on_the_stored_pixels(tmp_path, warnings):
    stored = np.zeros((128, 256, 3), np.uint8)
    stored[:64, :64] = 255
    sides = {"xmin": 0.0, "ymin": 0.0, "xmax": 0.25, "ymax": 0.5}
    box = {f"image/object/bbox/{side}": value for side, value in sides.items()}
    record = example(image=encoded(stored, "PNG", exif=exif(6)), **box)
    tile = sheet_of(write_records(tmp_path / "a.tfrecord", [record]))[8:, 8:]
    assert tile[30, 30].tolist() == [255] * 3 and not tile[30, 200].any()
    assert np.ptp(tile[30, 63]) > 100 and "drawn as stored" in warnings[0]


@pytest.mark.parametrize(
    ("files", "why"),
    [
        ([FILES["png"], b""], "1 of 2 values .* the file is empty"),
        ([FILES["jpeg"][:30]], "ends early"),
        ([encoded(np.ones((4, 4), np.float32), "TIFF")], "range is unknown"),
    ],
)
def test_pictures_that_cannot_be_decoded_load_as_bytes_and_say_why(tmp_path, warnings, files, why):
    path = records_of(tmp_path, files)
    assert images(path) == files and "'image' loads as bytes" in warnings[0]
    with pytest.raises(DatasetError, match=why):
        reader.load_records(path, {"image": "image"})


def test_heic_without_its_extra_loads_as_bytes_and_names_it(tmp_path, monkeypatch, warnings):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    assert images(records_of(tmp_path, [FILES["heic"]])) == [FILES["heic"]]
    assert "[heic]" in warnings[0]


def test_raw_pixels_that_start_like_a_file_are_no_pictures(tmp_path, warnings):
    files = [b"\xff\xd8\xff" + bytes(9), bytes(12), bytes(12)]
    assert images(records_of(tmp_path, files)) == files and not warnings


def test_a_cut_picture_names_its_feature(tmp_path):
    with pytest.raises(tf.errors.OpError, match="'image' cannot be decoded: the JPEG's data ends"):
        images(records_of(tmp_path, [FILES["jpeg"][:-50]]))


@pytest.mark.parametrize("kind", ["GIF", "TIFF"])
def test_further_frames_get_a_warning(tmp_path, warnings, kind):
    data = encoded(RGB, kind, save_all=True, append_images=[Image.fromarray(picture(1))])
    assert np.array_equal(images(records_of(tmp_path, [data]))[0], converted(data))
    (tmp_path / "file").write_bytes(data)
    assert np.array_equal(reader.read_image(tmp_path / "file"), converted(data))
    assert ["further frames" in words for words in warnings] == [True, True]


def test_a_loose_deep_picture_that_turns_dark_gets_a_warning(tmp_path, warnings):
    (tmp_path / "bright.png").write_bytes(png(DEEP))
    (tmp_path / "dark.png").write_bytes(png(DEEP[..., :1] >> 5))
    reader.read_image(tmp_path / "bright.png")
    assert np.array_equal(reader.read_image(tmp_path / "dark.png", bits=16), DEEP[..., :1] >> 5)
    assert not warnings
    assert reader.read_image(tmp_path / "dark.png").dtype == tf.uint8
    assert len(warnings) == 1 and "dark.png" in warnings[0] and "bits=16" in warnings[0]


def test_public_pictures(samples, tmp_path):
    sound = {}
    for path in sorted((samples / "images").rglob("*.*")):
        try:
            sound[path] = converted(path.read_bytes())
        except image_decoding.Rejected:
            continue
    path = records_of(tmp_path, [path.read_bytes() for path in sound])
    found = images(path, {"image": "uint8[?,?,3]"}, upright=True)
    pairs = zip(sound.items(), found, strict=True)
    assert len(sound) > 100
    assert [path.name for (path, wanted), one in pairs if not np.array_equal(one, wanted)] == []


def test_preview_brightens_a_dark_deep_picture(tmp_path):
    sheet = sheet_of(records_of(tmp_path, [png(np.uint16([[[0], [300], [1500]]]))]))
    assert sheet[30, [30, 80, 140], 0].tolist() == [0, 51, 255]
