import re
import subprocess
import sys

import numpy as np
import pytest

from tests.support.making import ROOT, cli, examples, write_images
from tests.support.scenes import png


def run(name, *arguments):
    command = [sys.executable, ROOT / "examples" / name, *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.slow
def test_the_demo_and_a_model_trained_on_it(tmp_path):
    shown = cli("demo", tmp_path).stdout
    assert "$ img2tfrecord convert" in shown and "images (64, 128, 96, 3) labels (64, 5)" in shown
    done = run("train.py", tmp_path / "out")
    assert done.stdout.count("63/63") == 2 and "ran out of data" not in done.stderr
    # Always answering "absent" scores 0.6.
    assert float(re.search(r"test split: ([0-9.]+)", done.stdout)[1]) > 0.85


@pytest.mark.slow
def test_a_segmentation_model_learns(tmp_path):
    # Answering "background" everywhere scores under 0.3.
    assert float(re.search(r"test split: ([0-9.]+)", run("segment.py", tmp_path).stdout)[1]) > 0.7


@pytest.mark.slow
def test_own_kinds(tmp_path):
    (write_images(tmp_path, ["cat.jpg"]) / "cat_mask.png").write_bytes(png(np.tri(24, 36)))
    run("own_kinds.py", tmp_path, tmp_path / "out")
    (record,) = examples(tmp_path / "out")
    assert (record["toys"], record["image/class/label"]) == ([b"ball", b"string"], [1, 1])
    assert record["image/object/keypoint/y"] == [0.25, 0] and record["image/caption"]
    assert record["image/object/mask"] and record["image/segmentation/class/encoded"]


@pytest.mark.slow
def test_own_pipeline(faces, tmp_path):
    run("own_pipeline.py", faces, tmp_path / "faces")
    assert sorted(record["id"][0] for record in examples(tmp_path)) == list(range(0, 60, 2))


@pytest.mark.slow
def test_celeba_attributes(faces, tmp_path):
    assert run("celeba_attributes.py", faces, tmp_path).stdout == "(8, 128, 96, 3) (8, 5, 2)\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "source", "printed"),
    [
        ("gray_class_folders.py", ".", "dog/dog.1.jpg (24, 36, 1) dog"),
        ("mtcnn_records.py", "list.txt", "(4, 12, 12, 3) (4, 2)"),
        ("loose_images.py", ".", "10 (10, 180, 180, 1)"),
        ("own_source.py", "cat", "6 ('cat',)"),
    ],
)
def test_recipes(tmp_path, name, source, printed):
    names = [f"{animal}/{animal}.{i}.jpg" for animal in ("cat", "dog") for i in range(6)]
    folder = write_images(tmp_path / "in", names)
    (folder / "list.txt").write_text("".join(f"{n} {int('dog' in n)}\n" for n in names))
    assert printed in run(name, folder / source, tmp_path / "out").stdout


@pytest.mark.slow
def test_super_resolution_beats_bicubic_scaling(tmp_path):
    bicubic, model = re.findall(r"PSNR: ([0-9.]+)", run("super_resolution.py", tmp_path).stdout)
    assert float(model) > float(bicubic) + 0.5
