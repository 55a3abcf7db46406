"""The array of locations says what `locate` says of each path."""

from beam_pipeline.core import limits
from beam_pipeline.storage.archives.location_column import LocationColumn
from beam_pipeline.storage.archives.mounts import Mounts
from beam_pipeline.storage.image_files import locate
from tests.support.archives import pack


def test_it_survives_reordering_joining_and_storing(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_IMAGE_BYTES", 100)
    files = {"a.jpg": b"a", "b.png": b"bb", "large.jpg": bytes(101), "link.jpg": "nowhere"}
    archives = [str(pack(tmp_path / name, files)) for name in ("one.zip", "two.tar")]
    names = ["a.jpg", "b.jpg", "large.jpg", "link.jpg", "absent.jpg", "./b.png"]
    paths = [f"{archive}/{name}" for name in names for archive in archives]
    paths += [None, str(tmp_path / "loose.jpg")]
    with Mounts() as mounts:
        for archive in archives:
            mounts.enter(archive, None)
        expected = [path and locate(path, True) for path in paths]
        parts = [LocationColumn.of_paths(some, True) for some in (paths[:5], [], paths[5:])]
    assert sum(bool(one and one.problem) for one in expected) == 6 and expected[2].substitute
    backwards = LocationColumn.joined(parts).take(range(len(paths))[::-1])
    assert LocationColumn.from_bytes(backwards.to_bytes()).to_list() == expected[::-1]
    assert len(backwards.containers) == 2
