from pathlib import Path

from tests.support.making import examples, write_images


def prepare():
    write_images(Path("photos"), ["1.jpg", "2.jpg", "3.jpg"])
    Path("photos/broken.jpg").write_text("not an image")
    Path("labels.csv").write_text("file,label\n1.jpg,cat\n2.jpg,dog\n3.jpg,cat\nbroken.jpg,dog\n")


def _labels(folder):
    return {record["filename"][0]: record["label"][0] for record in examples(folder, "records-*")}


def check(names):
    assert _labels("no-dogs") == {b"1.jpg": 0, b"3.jpg": 0}
    assert _labels("all") == {b"1.jpg": 0, b"2.jpg": 1, b"3.jpg": 0}
    assert _labels("own-rows") == {b"1.jpg": 0, b"2.jpg": 1}
