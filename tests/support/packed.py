"""The same labelled photos as Parquet files, as a WebDataset and as a zip."""

import pyarrow as pa
from pyarrow import parquet

from tests.support.archives import pack
from tests.support.making import encoded, picture

FILES, ROWS_PER_FILE = 3, 20
PHOTOS = [encoded(picture(seed)) for seed in range(FILES * ROWS_PER_FILE)]


def _rows_of(file):
    return range(file * ROWS_PER_FILE, (file + 1) * ROWS_PER_FILE)


def write_parquet(folder):
    folder.mkdir(parents=True)
    for file in range(FILES):
        images = [{"bytes": PHOTOS[row], "path": f"{row}.jpg"} for row in _rows_of(file)]
        table = pa.table({"image": images, "label": [row % 3 for row in _rows_of(file)]})
        path = folder / f"train-{file:05}-of-{FILES:05}.parquet"
        parquet.write_table(table, path, row_group_size=7)
    return folder


def write_webdataset(folder, ending=".tar"):
    for file in range(FILES):
        members = {}
        for row in _rows_of(file):
            members |= {f"{row}.jpg": PHOTOS[row], f"{row}.cls": b"%d" % (row % 3)}
        pack(folder / f"shard-{file:03}{ending}", members)
    return folder


def write_archive(path):
    """It holds class folders."""
    return pack(path, {f"class{row % 3}/{row}.jpg": data for row, data in enumerate(PHOTOS)})


WRITERS = {
    "parquet": write_parquet,
    "webdataset": write_webdataset,
    "compressed-webdataset": lambda folder: write_webdataset(folder, ".tar.gz"),
    "photos.zip": write_archive,
    "photos.tar.gz": write_archive,
}
