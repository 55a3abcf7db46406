import errno
import os
import unicodedata
from itertools import islice, permutations

import pytest

from beam_pipeline.core.errors import Rejected, StorageError, UsageError
from beam_pipeline.dataset.folder import find_files
from beam_pipeline.storage import base
from beam_pipeline.storage.image_files import FileSignatures, read_image_file
from beam_pipeline.storage.local import LocalStore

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
    assert read_image_file(str(tmp_path / listed)) == (
        b"data",
        FileSignatures().of(str(tmp_path / listed)),
    )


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


def walked(top):
    return sorted(islice(LocalStore().walk(str(top), lambda name: name.startswith(".")), 1000))


@pytest.mark.parametrize("home", ["top", "top/.store", "elsewhere"])
def test_classes_that_link_to_each_other_keep_their_own_files_once(tmp_path, warnings, home):
    top, classes = tmp_path / "top", "abcdefghijklmn"
    top.mkdir()
    for name in classes:
        (tmp_path / home / name).mkdir(parents=True)
        (tmp_path / home / name / "1.jpg").touch()
        if home != "top":
            (top / name).symlink_to(tmp_path / home / name)
    for one, other in permutations(classes, 2):
        (top / one / other).symlink_to(f"../{other}")
    assert walked(top) == [f"{name}/1.jpg" for name in classes]
    (warning,) = warnings
    assert "Skipped 182 links" in warning and "a/b, a/c" in warning
    assert find_files(f"{top}/**/*.jpg") == [f"{top}/{name}/1.jpg" for name in classes]


def test_a_second_name_for_a_folder_and_a_link_upwards_add_nothing(tmp_path, warnings):
    (tmp_path / "top/z").mkdir(parents=True)
    for name in ("top/z/1.jpg", "beside.jpg"):
        (tmp_path / name).touch()
    for name, target in {"a": "z", "up": "..", "z/2.jpg": "1.jpg"}.items():
        (tmp_path / "top" / name).symlink_to(target)
    assert walked(tmp_path / "top") == ["z/1.jpg", "z/2.jpg"]
    assert warnings[0].endswith(": a, up.")


def test_deeply_nested_folders(tmp_path):
    folder = tmp_path
    try:
        for depth in range(1, 1201):
            (folder := folder / "d").mkdir()
            if depth == 200:
                (folder / "1.jpg").touch()
                assert walked(tmp_path) == ["d/" * 200 + "1.jpg"]
                (folder / "1.jpg").unlink()
        with pytest.raises(UsageError, match="over 200 folders deep"):
            walked(tmp_path)
    finally:
        (tmp_path / "keep").touch()
        os.removedirs(folder)  # pytest's own clean-up is recursive
