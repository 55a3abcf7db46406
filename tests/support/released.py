"""The datasets in tests/data/release-0.1, which commit 957f97b wrote from the sources beside them.

They are never written again. No case resamples or encodes a picture, so their records are the
same under any build of the image libraries.
"""

import re

from tests.support.making import ROOT, contents

FOLDER = ROOT / "tests/data/release-0.1"
CASES = {
    "standard": "classes --split train=75%,test=rest --num-shards 2 --seed 5 --index",
    "gzip": "numbers.csv --compression gzip --encoding raw",
    "one-hot": "attributes.txt --layout one-hot --color bgr --no-shuffle",
    "attributes": "attributes.txt --identity identity.txt --landmarks landmarks.txt",
    "mtcnn": "mtcnn.txt",
    "float": "classes/dog --layout float",
    "imagenet": "photos --layout imagenet",
    "detection": "coco.json",
    "joined-boxes": "attributes.txt --boxes boxes.txt --layout standard --encoding raw",
    "rejected": "missing.csv --max-bad 1 --records-per-shard 2",
}
# The run of `rejected` without --max-bad, which finished its shards and then failed.
UNFINISHED = "unfinished"


def arguments(case, output):
    """For `convert`, run in the folder of the sources."""
    source, *options = CASES[case].split()
    return [source, output, *options]


def plain(value):
    """An element of a dataset as JSON holds it."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, bytes):
        return value.decode()
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    return [plain(item) for item in value] if isinstance(value, list) else value


def manifest_as_released(folder):
    """The manifest's text without `source_options`, which no release wrote."""
    text = (folder / "manifest.json").read_text()
    return re.sub(r'\n "source_options": \{.*?\n \},', "", text, flags=re.DOTALL)


def assert_as_released(new, old):
    """But for the two files and the manifest's key that the release did not write."""
    later, manifest = ["offsets.bin", "ledger.bin"], manifest_as_released(new)
    apart = ["receipts.jsonl", "manifest.json", *later]
    assert contents(new, apart) == contents(old, apart)
    for name in later:
        assert (new / name).exists()
        manifest = manifest.replace(f',\n  "{name}"', "")
    assert manifest == (old / "manifest.json").read_text()
