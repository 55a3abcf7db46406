"""A tar with zeros in place of members is refused, and one with ordinary padding is not."""

import gzip
import io
import tarfile

import pytest

from beam_pipeline import UsageError
from beam_pipeline.storage.archives.mounts import Mounts
from tests.support.archives import pack
from tests.support.making import encoded, picture, rows_of

PHOTOS = {f"{n % 2}/{n:02}.jpg": encoded(picture(n)) for n in range(45)}


def tar_of(files, blocking_factor=20):
    """Returns a tar's bytes, and the position of each header."""
    body, headers = b"", []
    for name, data in files.items():
        header = tarfile.TarInfo(name)
        header.size = len(data)
        headers.append(len(body))
        body += header.tobuf() + data + bytes(-len(data) % 512)
    body += bytes(1024)
    return body + bytes(-len(body) % (512 * blocking_factor)), headers


WHOLE, HEADERS = tar_of(PHOTOS)


def zeroed(data, start, end=None):
    end = len(data) if end is None else end
    return data[:start] + bytes(end - start) + data[end:]


def names_in(path, data):
    path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
    with Mounts(lambda: str(path.parent)) as mounts:
        return mounts.mount(str(path), None).index.names


@pytest.mark.parametrize("name", ["a.tar", "a.tar.gz"])
@pytest.mark.parametrize(
    ("start", "end"),
    [
        (HEADERS[22], None),
        (HEADERS[22] + 512, None),
        (HEADERS[22] + 900, None),
        (0, None),
        (HEADERS[10], HEADERS[11]),
        (HEADERS[10] + 900, HEADERS[31]),
        (0, HEADERS[5]),
    ],
)
def test_zeros_in_place_of_members(name, start, end, tmp_path):
    with pytest.raises(UsageError, match=rf"{name} has zeros in place of its members at byte"):
        names_in(tmp_path / name, zeroed(WHOLE, start, end))


@pytest.mark.parametrize(
    "data",
    [
        zeroed(WHOLE, HEADERS[10], HEADERS[20] + 700),
        zeroed(WHOLE, HEADERS[22] + 100),
        WHOLE[: HEADERS[22]],
    ],
    ids=["a hole that ends in a member", "zeros from within a header", "cut before a header"],
)
def test_other_damage(data, tmp_path):
    with pytest.raises(UsageError, match="cut short, damaged"):
        names_in(tmp_path / "a.tar", data)


@pytest.mark.parametrize("ending", ["gz", "bz2", "xz"])
def test_a_compressed_tar_whose_second_half_is_zeros(ending, tmp_path):
    path = pack(tmp_path / f"a.tar.{ending}", PHOTOS)
    path.write_bytes(zeroed(data := path.read_bytes(), len(data) // 2))
    with pytest.raises(UsageError, match="Fetch it again"), Mounts(lambda: str(tmp_path)) as mounts:
        mounts.mount(str(path), None)


@pytest.mark.parametrize("last", [PHOTOS["0/00.jpg"], b"A caption. " * 60])
def test_zeros_that_pass_for_padding_but_begin_within_a_member(last, tmp_path):
    name = "last.txt" if last.isascii() else "last.jpg"
    data, headers = tar_of({"a.jpg": PHOTOS["1/01.jpg"], name: last, "lost.cls": b"1"})
    with pytest.raises(UsageError, match="has zeros"):
        names_in(tmp_path / "a.tar", zeroed(data, headers[1] + 1000))


def test_a_jpeg_that_its_camera_padded_may_come_last(tmp_path):
    data, _ = tar_of({"a.jpg": PHOTOS["0/00.jpg"] + bytes(3000)})
    assert names_in(tmp_path / "a.tar", data) == ["a.jpg"]


@pytest.mark.parametrize("factor", [1, 10, 20, 64, 126, 512, 2048, 8192])
def test_padding_and_concatenation(factor, tmp_path, warnings):
    first, _ = tar_of(PHOTOS, factor)
    assert names_in(tmp_path / "a.tar", first) == sorted(PHOTOS)
    second, _ = tar_of({"z.jpg": PHOTOS["0/00.jpg"]})
    assert names_in(tmp_path / "b.tar", first + second) == [*sorted(PHOTOS), "z.jpg"]
    assert not warnings


def test_padding_that_could_be_damage_is_named(tmp_path, warnings):
    assert names_in(tmp_path / "a.tar", tar_of(PHOTOS, 1000)[0]) == sorted(PHOTOS)
    assert "zeros at byte 69,120, which are read as padding" in warnings[0]


def test_an_inner_tar_is_checked_too(tmp_path):
    data, _ = tar_of({"cat.tar": zeroed(WHOLE, HEADERS[22]), "dog.tar": WHOLE})
    with pytest.raises(UsageError, match=r"a\.tar/cat\.tar has zeros"):
        names_in(tmp_path / "a.tar", data)


def test_a_shard_of_a_webdataset(tmp_path):
    files = {}
    for number, photo in enumerate(PHOTOS.values()):
        files |= {f"{number}.jpg": photo, f"{number}.cls": b"1"}
    data, headers = tar_of(files)
    (tmp_path / "shard-0.tar").write_bytes(data)
    (tmp_path / "shard-1.tar").write_bytes(zeroed(data, headers[40]))
    with pytest.raises(UsageError, match=r"shard-1\.tar has zeros"):
        rows_of(tmp_path)


def test_a_global_header_is_no_gap(tmp_path):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", pax_headers={"comment": "a commit"}) as tar:
        tar.addfile(tarfile.TarInfo("a.txt"))
    assert names_in(tmp_path / "a.tar", buffer.getvalue()) == ["a.txt"]
