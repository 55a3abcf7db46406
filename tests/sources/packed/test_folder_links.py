"""An archive's links to folders are followed as they are once it is unpacked."""

import pytest

from beam_pipeline import UsageError
from beam_pipeline.storage.archives.mounts import Mounts
from tests.support.archives import pack
from tests.support.making import encoded, picture, rows_of

CAT, DOG = encoded(picture(0)), encoded(picture(1))


def unpack(files, folder):
    for name, data in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(data, str):
            path.symlink_to(data)
        else:
            path.write_bytes(data)
    return folder


@pytest.mark.parametrize("name", ["a.tar", "a.tar.gz", "a.zip"])
def test_class_folders_that_are_links(name, tmp_path):
    files = {"store/1/a.jpg": CAT, "store/2/b.jpg": DOG, "short": "store"}
    files |= {"pets/cat": "../store/1", "pets/dog": "../short/2/"}
    path = pack(tmp_path / name, files)
    assert rows_of(path / "pets") == [("cat/a.jpg", "cat", None), ("dog/b.jpg", "dog", None)]
    with Mounts() as mounts:
        assert mounts.mount(str(path), None).read_image(f"{path}/pets/dog/b.jpg")[0] == DOG


@pytest.mark.parametrize(
    "links",
    [
        {"kitten": "cat"},
        {"cat/up": "..", "cat/self": "."},
        {"cat/to_dog": "../dog", "dog/to_cat": "../cat"},
        {"x/y": "../z", "z/w": "../x"},
    ],
)
def test_no_folder_is_read_twice(links, tmp_path, warnings):
    files = {"cat/a.jpg": CAT, "dog/b.jpg": DOG} | links
    rows = rows_of(pack(tmp_path / "a.tar", files))
    assert rows == [("cat/a.jpg", "cat", None), ("dog/b.jpg", "dog", None)]
    assert any(min(links) in warning for warning in warnings)
    assert rows_of(unpack(files, tmp_path / "loose")) == rows


def test_links_that_leave_the_archive_or_never_end(tmp_path, warnings):
    unpack({"bird/c.jpg": CAT}, tmp_path)
    files = {"cat/a.jpg": CAT, "dog/b.jpg": DOG}
    files |= {"bird": "../bird", "fowl": str(tmp_path / "bird"), "loop": "loop/x"}
    assert [label for _, label, _ in rows_of(pack(tmp_path / "a.tar", files))] == ["cat", "dog"]
    assert "Skipped 3 links to no file or folder within" in warnings[0]
    assert "bird (to ../bird)" in warnings[0]


def test_a_listed_path_and_a_link_to_a_file_may_lead_through_a_folder_link(tmp_path):
    files = {"real/a.jpg": CAT, "images": "real", "b.jpg": "images/a.jpg"}
    files["labels.csv"] = b"file,label\nimages/a.jpg,x\nb.jpg,y\n"
    path = pack(tmp_path / "a.tar", files)
    assert rows_of(path / "labels.csv") == [("images/a.jpg", "x", None), ("b.jpg", "y", None)]
    with Mounts() as mounts:
        assert mounts.mount(str(path), None).read_image(f"{path}/b.jpg")[0] == CAT


def test_an_archive_of_nothing_but_a_loop_has_an_end(tmp_path):
    path = pack(tmp_path / "a.tar", {"a/b": "."})
    with pytest.raises(UsageError, match="no images"):
        rows_of(path)
