"""Decodes each image of a COCO dataset once and encodes its crops: ANNOTATIONS IMAGES PROCESSES.

It makes no records and writes nothing, so it is the least that cropping can cost.
"""

import json
import math
import sys
from collections import defaultdict
from multiprocessing import get_context

import cv2


def encode_crops(task: tuple[str, list[list[float]]]) -> int:
    path, boxes = task
    pixels = cv2.imread(path)
    assert pixels is not None
    size = 0
    for x, y, width, height in boxes:
        crop = pixels[int(y) : math.ceil(y + height), int(x) : math.ceil(x + width)]
        size += len(cv2.imencode(".jpg", crop, [cv2.IMWRITE_JPEG_QUALITY, 95])[1])
    return size


if __name__ == "__main__":
    annotations, images, processes = sys.argv[1:]
    cv2.setNumThreads(0)
    with open(annotations) as file:
        coco = json.load(file)
    boxes = defaultdict(list)
    for annotation in coco["annotations"]:
        boxes[annotation["image_id"]].append(annotation["bbox"])
    tasks = [(f"{images}/{image['file_name']}", boxes[image["id"]]) for image in coco["images"]]
    if processes == "1":
        print(sum(map(encode_crops, tasks)))
    else:
        with get_context("fork").Pool(int(processes)) as pool:
            print(sum(pool.map(encode_crops, tasks)))
