import json
import shutil

import numpy as np
import pytest
from PIL import Image

from beam_pipeline.job import Config, ImageOptions, ShardOptions, convert
from beam_pipeline.records.framing import Records
from beam_pipeline.records.wire import FeatureWriter, example_start
from tests.support.making import cli, encoded, write_images

FIRST, SECOND = "train-00000-of-00002.tfrecord", "train-00001-of-00002.tfrecord"


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sound")
    write_images(folder / "in", [f"{name}/{i}.jpg" for name in "ab" for i in range(4)])
    shards = ShardOptions(num_shards=2, shuffle=False)
    convert(
        Config(folder / "in", folder / "out", image=ImageOptions(encoding="raw"), shards=shards)
    )
    return folder / "out"


def flip(data):
    middle = len(data) * 5 // 8
    return data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (flip, ": record 2 at byte 5,"),
        (lambda data: data[:-100], ": record 3 at byte 8,"),
        (lambda data: data[: len(data) // 2], ": record 2 is missing"),
        (lambda data: data + data, " has 8 records"),
        (None, " is missing"),
    ],
)
def test_verify_names_the_file_and_the_record(sound, tmp_path, damage, message):
    path = shutil.copytree(sound, tmp_path / "out") / SECOND
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    report = cli("verify", path.parent, status=1).stdout
    assert SECOND + message in report and FIRST not in report and "--repair" in report


def test_verify_sees_swapped_shards(sound, tmp_path):
    assert cli("verify", sound, "--decode").stdout == "OK: 8 records in 2 files.\n"
    out = shutil.copytree(sound, tmp_path / "out")
    shutil.copy(sound / FIRST, out / SECOND)
    shutil.copy(sound / SECOND, out / FIRST)
    assert f"{FIRST} holds the records of {SECOND}" in cli("verify", out, status=1).stdout


def test_verify_works_on_anyones_files_and_can_decode(tmp_path):
    jpeg, feature = encoded(np.zeros((40, 40, 3), np.uint8)), FeatureWriter("image", "bytes")
    records = [example_start(len(one)) + one for one in feature.column([jpeg, jpeg[:-20]])]
    (tmp_path / "a.record").write_bytes(Records.of(records).data)
    assert "OK: 2 records" in cli("verify", tmp_path / "*").stdout
    assert "record 1 is wrong" in cli("verify", tmp_path, "--decode", status=1).stdout
    (tmp_path / "a.record").write_bytes(b"\xff" + (tmp_path / "a.record").read_bytes()[1:])
    assert "record 0 at byte 0" in cli("verify", tmp_path, status=1).stdout


def test_inspect(sound):
    text = " ".join(cli("inspect", sound).stdout.split())
    for part in (
        "train 8 records 2 shards",
        "image uint8[24,36,3] raw bytes",
        "a 4 b 4",
        "Rejected: 0",
    ):
        assert part in text
    report, names = json.loads(cli("inspect", sound, "--json").stdout), {}
    exec(report["code"], names)
    assert next(iter(names["ds"]))["image"].shape == (8, 24, 36, 3)
    loose = json.loads(cli("inspect", sound / FIRST, sound / SECOND, "--json").stdout)
    assert loose["splits"]["train"]["num_records"] == 8
    assert loose["value_counts"] == {"label": {"0": 4, "1": 4}}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("color", "layout", "seen"),
    [
        ("rgb", "standard", (200, 40, 10)),
        ("bgr", "standard", (200, 40, 10)),
        ("bgr", "float", (200, 40, 10)),
        ("gray", "mtcnn", (84, 84, 84)),
    ],
)
def test_preview_shows_true_colours(tmp_path, color, layout, seen):
    (tmp_path / "in/red").mkdir(parents=True)
    Image.new("RGB", (30, 20), (200, 40, 10)).save(tmp_path / "in/red/1.png")
    convert(
        Config(tmp_path / "in", tmp_path / "out", layout=layout, image=ImageOptions(color=color))
    )
    for path in [tmp_path / "out"] + [tmp_path / "out/train-*"] * (color != "bgr"):
        cli("preview", path, "--out", tmp_path / "sheet.png")
        assert Image.open(tmp_path / "sheet.png").getpixel((50, 50)) == seen


def test_preview_draws_boxes_and_landmarks(tmp_path):
    Image.new("RGB", (256, 128)).save(tmp_path / "a.png")
    (tmp_path / "boxes.csv").write_text("file,class,xmin,ymin,xmax,ymax\na.png,x,40,30,140,100")
    (tmp_path / "points.txt").write_text("a.png 200 60")
    cli("convert", tmp_path / "boxes.csv", tmp_path / "out", "--landmarks", tmp_path / "points.txt")
    cli("preview", tmp_path / "out", "--out", tmp_path / "sheet.png")
    drawn = np.asarray(Image.open(tmp_path / "sheet.png"))[8:136, 8:264].any(axis=2)
    assert drawn[60, [40, 139, 200]].all() and not drawn[60, [30, 90, 150]].any()


@pytest.mark.slow
def test_names_from_the_data_cannot_drive_the_terminal(tmp_path):
    source = write_images(tmp_path / "in", ["a\x1b[2J/1.jpg", "b/\x1b]0;x\x07.jpg", "b/\udcff.jpg"])
    (source / "b/\x1b]0;x\x07.jpg").write_text("broken")
    out = tmp_path / "out"
    runs = [cli("convert", source, out, status=1), cli("convert", source, out, "--max-bad", "1")]
    runs += [cli("inspect", out), cli("inspect", out / "train-*"), cli("inspect", out, "--json")]
    for done in runs:
        text = done.stdout + done.stderr
        assert "\x1b" not in text and "\x07" not in text
    assert "a\\x1b[2J" in runs[2].stdout
