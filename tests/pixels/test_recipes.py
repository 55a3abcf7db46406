"""Runs the examples of docs/own-code.md as they are written."""

import re
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import cv2
import nibabel
import numpy as np
import pytest

from beam_pipeline import reader
from tests.support.making import ROOT, picture, write_images
from tests.support.pixels import by_name, noise

IMPORTS, *RECIPES = re.findall(
    r"```python\n(.*?)```", (ROOT / "docs/own-code.md").read_text(), re.S
)


def run_recipe(output, **names):
    (recipe,) = (code for code in RECIPES if re.search(rf',\s+"{output}"', code))
    exec(IMPORTS + recipe, {"__name__": "__main__", **names})
    return by_name(output)


def test_arrays():
    assert len(run_recipe("digits")) == 80 and len(reader.info("digits").classes) == 10


def test_a_table():
    write_images(Path("photos"), ["cat.jpg", "dog.jpg"])
    assert run_recipe("pets")["dog.jpg"]["label"] == 1


def test_equalizing():
    write_images(Path("photos"), ["a.png"])
    cv2.imwrite("photos/blank.png", np.zeros((4, 4), np.uint8))
    ((name, element),) = run_recipe("equalized").items()
    assert name == "a.png" and np.ptp(element["image"]) == 255


def test_numpy_files():
    Path("arrays").mkdir()
    np.save("arrays/a.npy", array := noise(0, 4, 5, 2, dtype="float32"))
    assert (run_recipe("from-npy")["a.npy"]["image"] == array).all()


def test_nifti_files():
    Path("volumes").mkdir()
    volume = noise(0, 4, 5, 3, dtype="int16")
    nibabel.save(nibabel.Nifti1Image(volume, np.eye(4)), "volumes/a.nii.gz")
    assert (run_recipe("from-nifti")["a.nii.gz"]["image"][..., 0] == volume[..., 1]).all()


def test_web_addresses(tmp_path):
    write_images(tmp_path / "served", ["a.png"])
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        addresses = [(f"http://127.0.0.1:{server.server_port}/a.png", "cat")]
        found = run_recipe("from-web", addresses=addresses)
        server.shutdown()
    assert (found["a.png"]["image"] == picture(0)).all()


def test_video_frames():
    video = cv2.VideoWriter("clip.avi", cv2.VideoWriter.fourcc(*"MJPG"), 10, (32, 16))
    for number in range(12):
        video.write(np.full((16, 32, 3), (0, 0, 20 * number), np.uint8))
    video.release()
    reds = {name: one["image"][8, 8, 0] for name, one in run_recipe("frames").items()}
    assert reds == pytest.approx({"clip-0.png": 0, "clip-5.png": 100, "clip-10.png": 200}, abs=6)


def test_aligning_faces(faces):
    shutil.copytree(faces.parent, "celeba")
    lines = [
        f"{n:06}.jpg {60 + n} 110 {100 + n} {100 + n} 88 130 70 150 105 150" for n in range(1, 61)
    ]
    Path("celeba/list_landmarks_align_celeba.txt").write_text("\n".join(lines))
    for element in run_recipe("aligned").values():
        assert element["image"].shape == (112, 112, 3)
        assert element["landmarks"][:2] == pytest.approx(
            np.array([[0.35, 0.45], [0.65, 0.45]]), abs=1e-4
        )
