"""The datasets in tests/data/release-0.2, which commit 40d218a wrote from the sources beside them.

They are never written again. No case resamples an image or encodes a JPEG, so only the bytes of
their PNG files can differ under another build of the image libraries.
"""

import json

from tests.support.making import ROOT, cli, contents, examples
from tests.support.released import manifest_as_released
from tests.support.scenes import unpng

FOLDER = ROOT / "tests/data/release-0.2"
SOURCES = FOLDER / "sources"
_VISITS = "--label-column label --keep-columns age,site --group-column patient"
# The `convert` commands that made each dataset, in order, without their OUTPUT.
CASES = {
    "annotated": ["scene --annotations boxes,masks,keypoints,captions --masks scene/truth"],
    "masks": ["scene/train --masks scene/truth --label-type none --num-shards 2"],
    "tags": ["tags.csv --label-type tags --keep-columns all"],
    "16-bits": ["scans --bits 16 --color gray --encoding raw"],
    "folds": [f"visits-9.csv {_VISITS} --folds 3 --index"],
    "duplicates": ["copies.zip --drop-duplicates --split train=50%,test=50%"],
    "parquet": ["hub --records-per-shard 2"],
    "webdataset": ["samples.tar --format webdataset"],
    "appended": [
        f"visits-9.csv {_VISITS} --split train=70%,test=rest",
        f"visits-12.csv {_VISITS} --append",
        "later.csv --label-type none --keep-columns age,site --group-column patient --append"
        " --split unlabelled=100%",
    ],
    "from-extracted": ["../extracted"],  # `extract` made that folder from `annotated`
}
# Runs that were killed: the case, which of its commands ran, and how many shards were finished.
UNFINISHED = {
    "unfinished-masks": ("masks", 0, 1),
    "unfinished-folds": ("folds", 0, 2),
    "unfinished-parquet": ("parquet", 0, 2),
    "unfinished-append": ("appended", 1, 1),
}
_HAS_NEW_PNGS = ("annotated", "masks", "from-extracted")


def convert(command, output):
    source, *options = command.split()
    return cli("convert", source, output, *options, cwd=SOURCES)


def assert_as_released(output, case):
    """Receipts are left out, since they hold the dates of the source's files."""
    released = FOLDER / case
    if case not in _HAS_NEW_PNGS:
        apart = ["receipts.jsonl", "manifest.json"]
        assert contents(output, apart) == contents(released, apart)
        assert manifest_as_released(output) == (released / "manifest.json").read_text()
        return
    assert contents(output).keys() == contents(released).keys()
    assert _decoded_records(output) == _decoded_records(released)
    assert _manifest_without_sizes(output) == _manifest_without_sizes(released)


def _decoded_records(folder):
    def decoded(value):
        is_png = isinstance(value, bytes) and value.startswith(b"\x89PNG")
        return unpng(value).tolist() if is_png else value

    return [
        {key: list(map(decoded, values)) for key, values in record.items()}
        for record in examples(folder)
    ]


def _manifest_without_sizes(folder):
    def without_sizes(entry):
        return {key: entry[key] for key in entry.keys() - {"num_bytes", "checksum"}}

    return json.loads(manifest_as_released(folder), object_hook=without_sizes)
