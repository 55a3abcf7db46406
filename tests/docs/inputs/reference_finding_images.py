"""The inputs of docs/reference/finding-images.md."""

import shutil
from pathlib import Path

from tests.docs import example_sources as sources
from tests.support.archives import pack, reasons


def prepare():
    sources.table("study/labels.csv", "file,label", ["cat", "dog"], images="study/images")
    shutil.copy("study/labels.csv", "metadata.csv")
    photos = {name: Path("study/images", name).read_bytes() for name in sources.NUMBERED}
    sources.write_files({f"part_1/{name}": photos[name] for name in sources.NUMBERED[:10]})
    pack(Path("part_2.zip"), {name: photos[name] for name in sources.NUMBERED[10:]})


def check(names):
    shard = "train-00000-of-00001.tfrecord"
    assert Path("out/parts", shard).read_bytes() == Path("out/near", shard).read_bytes()
    assert sorted(reasons(Path("out/partial"))) == sources.NUMBERED[10:]
