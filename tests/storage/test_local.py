import errno
import os
import unicodedata

import pytest

from beam_pipeline.core.errors import Rejected, StorageError
from beam_pipeline.storage import base
from beam_pipeline.storage.image_files import Stamps, read_image_file

DECOMPOSED = unicodedata.normalize("NFD", "é.jpg")


@pytest.mark.parametrize(
    ("listed", "present"),
    [
        ("a", "a.jpg"),
        ("a.jpg", "a.png"),
        ("a.jpg", "a.JPG"),
        ("a.b", "a.b.png"),
        ("é.jpg", DECOMPOSED),
    ],
)
def test_stand_ins(tmp_path, listed, present):
    (tmp_path / present).write_bytes(b"data")
    assert read_image_file(str(tmp_path / listed)) == (b"data", Stamps().of(str(tmp_path / listed)))


def test_what_is_no_image_file(tmp_path):
    for name in ("two.png", "two.bmp", "huge.jpg"):
        (tmp_path / name).touch()
    os.truncate(tmp_path / "huge.jpg", 1 << 30)
    os.mkfifo(tmp_path / "pipe.jpg")
    (tmp_path / "folder.jpg").mkdir()
    reasons = {"two.jpg": "any of two.png, two.bmp", "huge.jpg": "over the limit"}
    reasons |= dict.fromkeys(["pipe.jpg", "folder.jpg", "nul\0.jpg", "x" * 999], "not found")
    for name, reason in reasons.items():
        with pytest.raises(Rejected, match=reason):
            read_image_file(f"{tmp_path}/{name}")


@pytest.mark.parametrize("failures", [2, 99])
def test_a_failing_disk_is_retried_and_is_never_a_bad_image(tmp_path, monkeypatch, failures):
    (tmp_path / "a.jpg").write_bytes(b"data")
    left, read = iter(range(failures)), os.read

    def flaky(*arguments):
        if next(left, None) is not None:
            raise OSError(errno.EIO, "Input/output error")
        return read(*arguments)

    monkeypatch.setattr(os, "read", flaky)
    monkeypatch.setattr(base.time, "sleep", lambda _: None)
    if failures == 2:
        assert read_image_file(str(tmp_path / "a.jpg"))[0] == b"data"
    else:
        with pytest.raises(StorageError, match=r"Cannot read .*a\.jpg: Input/output error"):
            read_image_file(str(tmp_path / "a.jpg"))
