import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import cv2
import nibabel
import numpy as np
import pytest

from beam_pipeline.tools import demo_faces
from tests.support.making import picture, write_images
from tests.support.pixels import by_name, noise

_ARRAY = noise(0, 4, 5, 2, dtype="float32")
_VOLUME = noise(0, 4, 5, 3, dtype="int16")
_NUM_FACES = 60


def prepare():
    write_images(Path("photos"), ["a.png"])
    cv2.imwrite("photos/blank.png", np.zeros((4, 4), np.uint8))

    demo_faces.write_dataset(Path("celeba"), _NUM_FACES)
    landmarks = [
        f"{n:06}.jpg {60 + n} 110 {100 + n} {100 + n} 88 130 70 150 105 150"
        for n in range(1, _NUM_FACES + 1)
    ]
    Path("celeba/list_landmarks_align_celeba.txt").write_text("\n".join(landmarks))

    Path("arrays").mkdir()
    np.save("arrays/a.npy", _ARRAY)
    Path("volumes").mkdir()
    nibabel.save(nibabel.Nifti1Image(_VOLUME, np.eye(4)), "volumes/a.nii.gz")

    served = write_images(Path("served").absolute(), ["a.png"])
    handler = partial(SimpleHTTPRequestHandler, directory=served)
    server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}/a.png"
    return {"addresses": [(address, "cat")], "_server": server}


def check(names):
    ((name, element),) = by_name("equalized").items()
    assert name == "a.png" and np.ptp(element["image"]) == 255

    aligned = by_name("aligned")
    assert len(aligned) == _NUM_FACES
    for element in aligned.values():
        assert element["image"].shape == (112, 112, 3)
        eyes = np.array([[0.35, 0.45], [0.65, 0.45]])
        assert element["landmarks"][:2] == pytest.approx(eyes, abs=1e-4)

    assert (by_name("from-npy")["a.npy"]["image"] == _ARRAY).all()
    assert (by_name("from-nifti")["a.nii.gz"]["image"][..., 0] == _VOLUME[..., 1]).all()
    assert (by_name("from-web")["a.png"]["image"] == picture(0)).all()


def clean_up(names):
    names["_server"].shutdown()
    names["_server"].server_close()
