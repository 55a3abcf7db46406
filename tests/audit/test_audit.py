import io
import json
import shutil
import subprocess
import sys

import lxml.html
import numpy as np
import pytest
from PIL import Image

from beam_pipeline.audit.near_duplicates import descriptor_of, near_pairs
from beam_pipeline.tools.demo_faces import draw_face
from tests.support.making import cli, encoded
from tests.support.records import example, write_records

HOSTILE = "<img src=x onerror=\"document.title='sprung'\"><script>document.title='sprung'<"


def face(seed):
    return draw_face(seed)[0]


def half(image):
    return image.resize((image.width // 2, image.height // 2))


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    top = tmp_path_factory.mktemp("audit")
    files = {f"{'test' if n < 6 else 'train'}/{n}.jpg": encoded(face(n)) for n in range(20)}
    files |= {
        "test/copy.jpg": files["train/6.jpg"],
        "test/half.jpg": encoded(half(face(7)), quality=50),
        "train/again.jpg": encoded(face(8), quality=50),
        "train/black.jpg": encoded(Image.new("RGB", (90, 90))),
        "train/white.jpg": encoded(Image.new("RGB", (90, 90), "white")),
        "train/tiny.jpg": encoded(face(30).resize((12, 14))),
        "train/wide.jpg": encoded(face(31).resize((600, 60))),
    }
    rows = ["file\tlabel\tsplit"]
    for name, data in files.items():
        (top / name).parent.mkdir(exist_ok=True)
        (top / name).write_bytes(data)
        label = HOSTILE if "half" in name or "1" in name else "cat"
        rows.append(f"{name}\t{label}\t{name.partition('/')[0]}")
    (top / "labels.tsv").write_text("\n".join(rows))
    cli("convert", top / "labels.tsv", top / "out")
    done = cli("audit", top / "out", "--json", "--out", top / "page.html", status=1)
    assert "found: leaks" in done.stderr
    return top, json.loads(done.stdout), files


def names(groups):
    return sorted(sorted(one["filename"] for one in group) for group in groups)


@pytest.mark.slow
def test_the_findings(dataset):
    _, found, files = dataset
    copy, halved = ["test/copy.jpg", "train/6.jpg"], ["test/half.jpg", "train/7.jpg"]
    assert names(found["duplicates"]) == [copy, halved, ["train/8.jpg", "train/again.jpg"]]
    assert (names(found["leaks"]), names(found["identical"])) == ([copy, halved], [copy])
    assert names(found["conflicts"]) == [halved]
    odd = [names([found[kind]])[0] for kind in ("blank", "tiny", "extreme")]
    assert odd == [["train/black.jpg", "train/white.jpg"], ["train/tiny.jpg"], ["train/wide.jpg"]]
    assert found["splits"]["test"]["classes"] == {HOSTILE: 2, "cat": 6}
    assert found["splits"]["train"]["width"] == {"least": 12, "median": 178, "most": 600}
    pixels = [np.asarray(Image.open(io.BytesIO(data))).reshape(-1, 3) for data in files.values()]
    pixels = np.concatenate(pixels) / 255
    assert np.allclose([found["mean"], found["std"]], [pixels.mean(0), pixels.std(0)], atol=1e-4)


def test_names_stay_text_in_a_browser(dataset, tmp_path):
    if not (browser := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    options = "--headless --no-sandbox --disable-gpu --disable-background-networking --no-first-run"
    words = [browser, *options.split(), f"--user-data-dir={tmp_path}", "--dump-dom"]
    done = subprocess.run([*words, dataset[0] / "page.html"], capture_output=True, timeout=120)
    page = lxml.html.fromstring(done.stdout.decode())
    assert page.findtext(".//title").startswith("Audit of") and not page.findall(".//script")
    assert page.text_content().count(HOSTILE) == 4  # under three thumbnails, and in the chart
    assert {one.get("src")[:23] for one in page.iter("img")} == {"data:image/jpeg;base64,"}


@pytest.mark.slow
def test_the_summary_and_the_status_without_tensorflow(dataset):
    program = (
        "import sys; from beam_pipeline.cli.main import main; status = main(sys.argv[1:]); "
        "assert 'tensorflow' not in sys.modules; sys.exit(status)"
    )
    words = [sys.executable, "-c", program, "audit", dataset[0] / "out", "--fail-on", "none"]
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 0 and "several splits: 2 groups, 4 images" in done.stdout
    assert "--fail-on" in cli("audit", dataset[0] / "out", "--fail-on", "leak", status=2).stderr
    assert "NAME.html" in cli("audit", dataset[0] / "out", "--out", "a.json", status=2).stderr


@pytest.mark.slow
def test_another_tools_raw_grey_records(tmp_path):
    greys = [np.asarray(face(n).convert("L").resize((48, 64))) for n in range(4)]
    records = [example(image=one.tobytes(), height=64, width=48, label=1) for one in greys]
    write_records(tmp_path / "train.tfrecord", [*records, example(image=b"none")])
    write_records(tmp_path / "test.tfrecord", records[2:3])
    found = json.loads(
        cli("audit", tmp_path, "--json", "--out", tmp_path / "a.html", status=1).stdout
    )
    assert names(found["leaks"]) == [["test.tfrecord#0", "train.tfrecord#2"]]
    assert [one["filename"] for one in found["unreadable"]] == ["train.tfrecord#4"]
    assert np.allclose(found["mean"], [np.mean([*greys, greys[2]]) / 255], atol=1e-5)
    (tmp_path / "train.tfrecord").write_bytes((tmp_path / "train.tfrecord").read_bytes()[:-9])
    assert "train.tfrecord: record 4" in cli("audit", tmp_path, status=1).stderr


def pairs_among(images, copied):
    copies = [encoded(one, quality=50) for one in images[:copied]]
    copies += [encoded(half(one)) for one in images[:copied]]
    every = [*images, *(Image.open(io.BytesIO(data)) for data in copies)]
    descriptors = np.stack(
        [np.frombuffer(descriptor_of(np.asarray(one)), np.uint8) for one in every]
    )
    pairs = near_pairs(
        descriptors, np.array([min(one.size) for one in every]), np.arange(len(every))
    )
    origins = np.r_[: len(images), :copied, :copied]
    assert (origins[pairs[0]] == origins[pairs[1]]).all()
    return {max(pair) for pair in zip(*pairs, strict=True)}


def test_copies_are_found_among_alike_faces():
    assert pairs_among([face(n) for n in range(600)], 50) == set(range(600, 700))


def test_copies_of_real_photos(samples):
    folders = ("voc_bccd", "coco_tinycoco", "voc_raccoon", "cat_goat")
    paths = (path for name in folders for path in (samples / "datasets" / name).rglob("*.jpg"))
    photos = [
        Image.open(io.BytesIO(d)).convert("RGB") for d in sorted({p.read_bytes() for p in paths})
    ]
    assert len(photos) > 20 and len(pairs_among(photos, len(photos))) == 2 * len(photos)
