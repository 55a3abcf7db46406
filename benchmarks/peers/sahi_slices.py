"""Tiles a COCO dataset with SAHI's `slice_coco`: ANNOTATIONS IMAGES OUT SIDE."""

import sys

from sahi.slicing import slice_coco

annotations, images, out, side = sys.argv[1:]
slice_coco(
    annotations,
    images,
    "tiles",
    out,
    slice_height=int(side),
    slice_width=int(side),
    overlap_height_ratio=0,
    overlap_width_ratio=0,
    min_area_ratio=0.25,
    out_ext=".jpg",
)
