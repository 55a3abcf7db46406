"""Writes the exports of CVAT and Label Studio."""

from itertools import groupby
from xml.sax.saxutils import quoteattr

import numpy as np

from beam_pipeline.images.coco_masks import rasterize
from tests.support.making import listing_of

SIZE = (80, 50)


def element(tag, *children, **attributes):
    pairs = "".join(f" {name}={quoteattr(str(value))}" for name, value in attributes.items())
    return f"<{tag}{pairs}>{''.join(children)}</{tag}>\n"


def cvat_box(label, x0, y0, x1, y1, *children, **more):
    return element("box", *children, label=label, xtl=x0, ytl=y0, xbr=x1, ybr=y1, **more)


def cvat_image(name, *shapes, size=SIZE, **more):
    return element("image", *shapes, name=name, width=size[0], height=size[1], **more)


def cvat_xml(*images, labels=(), scope="task", subset=""):
    """Each of `labels` is a name, or a dict of a label's elements."""
    entries = [{"name": one} if isinstance(one, str) else one for one in labels]
    declared = [element("label", *map(element, one, one.values())) for one in entries]
    meta = element("meta", element(scope, element("subset", subset), element("labels", *declared)))
    body = element("annotations", element("version", "1.1"), meta, *images)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{body}'


def region(kind, label, value, size=SIZE, **more):
    """A result such as `rectanglelabels`, whose `value` is in percent."""
    return {
        "type": f"{kind}labels",
        "from_name": kind,
        "to_name": "image",
        "original_width": size[0],
        "original_height": size[1],
        "value": value | {f"{kind}labels": [label]},
    } | more


def percent(x, y):
    return 100 * x / SIZE[0], 100 * y / SIZE[1]


def rectangle_region(label, x, y, width, height, rotation=0, **more):
    value = dict(
        zip(("x", "y", "width", "height"), percent(x, y) + percent(width, height), strict=True)
    )
    return region("rectangle", label, value | {"rotation": rotation}, **more)


def point_region(label, x, y, **more):
    return region("keypoint", label, dict(zip("xy", percent(x, y), strict=True)), **more)


def choice(*names, question="kind"):
    value = {"choices": list(names)}
    return {"type": "choices", "from_name": question, "to_name": "image", "value": value}


def task(name, *results, **more):
    """A task with one annotation, unless `more` has others."""
    return {"annotations": [{"result": list(results)}], "data": {"image": name}} | more


def brush_bytes(mask):
    """Encodes the painted pixels as plain words of a colour, and the others as repeats."""
    bits = f"{4 * mask.size:032b}{7:05b}{2:04b}{3:04b}{7:04b}{15:04b}"
    for is_painted, run in groupby(mask.ravel().tolist()):
        pixels = len(list(run))
        if is_painted:
            bits += ("000011" + "".join(f"{value:08b}" for value in (0, 200, 0, 90))) * pixels
        else:
            bits += f"111{4 * pixels - 1:016b}{0:08b}"
    bits += "0" * (-len(bits) % 8)
    return [int(bits[start : start + 8], 2) for start in range(0, len(bits), 8)]


def boxes_of(source, **options):
    """By file name: each box's class and corners, or else the reason to reject the row."""
    rows = listing_of(source, **options)
    names = rows.catalog.names["box_classes"]
    return {
        name: rows.problems.get(row)
        or [
            (names[box.label], *np.round(box[:4], 3).tolist())
            for box in rows.annotations[row].boxes
        ]
        for row, name in enumerate(rows.filenames)
    }


def masks_of(source, **options):
    """The masks of the first image's objects."""
    shapes = listing_of(source, **options).annotations[0].instance_masks
    return [rasterize(shape, SIZE).astype(bool) for shape in shapes]


def keypoints_of(source, **options):
    """The names of the keypoints, and the values of the first image's objects."""
    rows = listing_of(source, **options)
    (field,) = [one for one in rows.catalog.schema.fields if "keypoint_x" in one.contents]
    return list(field.names), np.round(rows.annotations[0].keypoints, 3).tolist()
