"""The names of a zip's members, and the bound on their size."""

import random
import struct
import tracemalloc
import zipfile
import zlib

import pytest

from beam_pipeline.core.errors import Rejected
from beam_pipeline.storage.archives.member import DamagedMember
from beam_pipeline.storage.archives.mounts import Mounts
from tests.support.archives import pack

METHODS = [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA]


def with_listed_size(path, true_size, listed_size):
    old, new = (struct.pack("<IH", size, len("a.txt")) for size in (true_size, listed_size))
    path.write_bytes(path.read_bytes().replace(old, new))
    return str(path)


@pytest.mark.parametrize("method", METHODS[1:])
def test_no_method_inflates_more_than_is_listed(method, tmp_path):
    size = 16 << 20
    path = with_listed_size(pack(tmp_path / "a.zip", {"a.txt": bytes(size)}, method), size, 1000)
    with Mounts() as mounts:
        store = mounts.mount(path, None)
        tracemalloc.start()
        try:
            with pytest.raises(Rejected, match="CRC"):
                store.read_image(f"{path}/a.txt")
            with pytest.raises(DamagedMember, match="CRC"):
                store.read(f"{path}/a.txt")
            _, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert peak < 1 << 20


@pytest.mark.parametrize("method", METHODS)
def test_a_member_is_read_in_any_order_and_must_reach_its_size(method, tmp_path):
    data = random.Random(0).randbytes(150_000) + bytes(150_000)
    path = pack(tmp_path / "a.zip", {"a.txt": data, "empty": b""}, method)
    with Mounts() as mounts:
        store = mounts.mount(str(path), None)
        for start in (140_000, 5, 299_990):
            assert store.read(f"{path}/a.txt", 20_000, start) == data[start : start + 20_000]
        assert store.read(f"{path}/a.txt") == store.read_image(f"{path}/a.txt")[0] == data
        assert store.read(f"{path}/empty") == store.read_image(f"{path}/empty")[0] == b""
    with Mounts() as mounts, pytest.raises(DamagedMember, match="CRC"):
        mounts.mount(with_listed_size(path, len(data), len(data) + 1), None).read(f"{path}/a.txt")


@pytest.mark.parametrize(
    ("plain", "checked", "in_field", "expected"),
    [
        ("猫.jpg".encode("gbk"), None, "猫.jpg", "猫.jpg"),
        (b"?.jpg", None, "狗.jpg", "狗.jpg"),
        ("é.jpg".encode("latin-1"), None, "é.jpg", "é.jpg"),
        (b"new.jpg", b"old.jpg", "öld.jpg", "new.jpg"),
        (b"a?.jpg", None, "../猫.jpg", None),
    ],
)
def test_the_unicode_path_field(plain, checked, in_field, expected, tmp_path):
    field = struct.pack("<BI", 1, zlib.crc32(checked or plain)) + in_field.encode()
    info = zipfile.ZipInfo("X" * len(plain))
    info.extra = struct.pack("<HH2xHH", 0xCAFE, 2, 0x7075, len(field)) + field
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w") as archive:
        archive.writestr(info, b"1")
    path.write_bytes(path.read_bytes().replace(info.filename.encode(), plain))
    with Mounts() as mounts:
        assert mounts.mount(str(path), None).index.names == ([expected] if expected else [])
