import json
import zlib
from pathlib import Path

import numpy as np

from tests.support.making import examples, write_images


def prepare():
    write_images(Path("photos"), ["cat/a.jpg", "dog/b.jpg"])


def check(names):
    """Reads offsets.bin by the page's description."""
    header, _, section = Path("out/offsets.bin").read_bytes().partition(b"\n")
    ((file, _checksum, num_records, crc),) = json.loads(header)
    assert zlib.crc32(section) == crc
    sizes, name_crcs = np.frombuffer(section, "<u4").reshape(2, num_records).tolist()
    assert sum(sizes) + 16 * num_records == Path("out", file).stat().st_size
    assert name_crcs == [zlib.crc32(record["filename"][0]) for record in examples("out")]
