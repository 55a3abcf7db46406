"""The reference job from Python, plain or with an identity transform: DATA OUT WAY"""

import sys

from beam_pipeline.job import convert
from benchmarks.peers.common import ATTRIBUTES

data, out, way = sys.argv[1:]
convert(
    f"{data}/list_attr_celeba.txt",
    out,
    images=f"{data}/images",
    attributes=ATTRIBUTES,
    height=128,
    width=96,
    color="bgr",
    layout="one-hot",
    workers=2,
    transform=(lambda sample: sample) if way == "identity" else None,
)
