"""Makes inputs, runs the command, and reads outputs with plain TensorFlow."""

import hashlib
import io
import os
import socket
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
from PIL import Image

from beam_pipeline.fields.row_batch import RowBatch
from beam_pipeline.job import LabelOptions
from beam_pipeline.sources.detect.probe import Context
from beam_pipeline.sources.listing.finalize import finalize_listing
from beam_pipeline.sources.reading import open_resolved, read_here, resolve_classes
from beam_pipeline.storage.scratch import Scratch
from beam_pipeline.tools.demo_faces import ATTRIBUTES, write_attribute_list

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "beam_pipeline"]


def picture(seed=0, height=24, width=36):
    """Smooth, so that JPEG keeps it well, and different in each channel and direction."""
    corners = np.random.default_rng(seed).integers(0, 256, (3, 4, 3), np.uint8)
    return np.asarray(Image.fromarray(corners).resize((width, height), Image.Resampling.BILINEAR))


def encoded(pixels, kind="JPEG", **options):
    buffer = io.BytesIO()
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def exif(orientation):
    tags = Image.Exif()
    tags[0x0112] = orientation
    return tags.tobytes()


def stored_as(upright, orientation):
    """The pixels that a file with this EXIF orientation must hold in order to show `upright`."""
    ways = Image.Transpose
    undo = [None, ways.FLIP_LEFT_RIGHT, ways.ROTATE_180, ways.FLIP_TOP_BOTTOM]
    undo += [ways.TRANSPOSE, ways.ROTATE_90, ways.TRANSVERSE, ways.ROTATE_270]
    image = Image.fromarray(upright)
    return image if orientation == 1 else image.transpose(undo[orientation - 1])


def write_images(folder, names, height=24, width=36):
    for seed, name in enumerate(names):
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        kind = "PNG" if name.lower().endswith(".png") else "JPEG"
        path.write_bytes(encoded(picture(seed, height, width), kind))
    return Path(folder)


def many_faces(faces, folder, count):
    """A long attribute list, whose images are links to those of the `faces` fixture."""
    originals = sorted((faces.parent / "img_align_celeba").iterdir())
    (folder / "images").mkdir(parents=True)
    rows = [(f"{i:06d}.jpg", {ATTRIBUTES[i % 40], ATTRIBUTES[i % 7]}) for i in range(count)]
    for i, (name, _) in enumerate(rows):
        (folder / "images" / name).symlink_to(originals[i % len(originals)])
    write_attribute_list(folder / "list.txt", rows)
    return folder / "list.txt"


def open_labels(source, options, context):
    """Opens a source in this process, however large it is."""
    return open_resolved(source, *resolve_classes(options), context)


def listing_of(source, layout=None, **options):
    """All rows as columns, with their `catalog`."""
    opened = open_labels(source, LabelOptions(**options), Context(layout=layout))
    with closing(Scratch()) as scratch:
        listing, whole = finalize_listing(*read_here(opened, scratch), scratch), RowBatch()
        for part in listing.partitions:
            whole.extend(part)
    whole.catalog = listing.catalog
    return whole


def rows_of(source, **options):
    """Each row's file name, its label with a class spelled out, and its split."""
    listing = listing_of(source, **options)
    classes = listing.catalog.classes
    labels = [classes[x] if classes and x is not None else x for x in listing.labels]
    return list(zip(listing.filenames, labels, listing.splits, strict=True))


def cli(*words, status=0, **options):
    done = subprocess.run(
        [*COMMAND, *map(str, words)], capture_output=True, text=True, timeout=600, **options
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def start(*words):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*COMMAND, *map(str, words)], **pipes)


def contents(folder, without=()):
    """A digest of each file below a folder, and None for each folder."""
    return {
        str(path.relative_to(folder)): hashlib.sha256(path.read_bytes()).hexdigest()
        if path.is_file()
        else None
        for path in Path(folder).rglob("*")
        if path.name not in without
    }


def inodes(folder):
    return {path.name: os.stat(path).st_ino for path in Path(folder).glob("*.tfrecord")}


def examples(folder, pattern="*.tfrecord*"):
    """Every record as a dict of lists, read by TensorFlow alone."""
    import tensorflow as tf

    found = []
    for path in sorted(Path(folder).glob(pattern)):
        for record in tf.data.TFRecordDataset(str(path), "GZIP" if path.suffix == ".gz" else ""):
            features = tf.train.Example.FromString(record.numpy()).features.feature
            found.append(
                {k: list(getattr(v, v.WhichOneof("kind")).value) for k, v in features.items()}
            )
    return found


def finished_shards(out):
    return len(list(out.glob(".work/done/*.json")))


def wait_for(condition, seconds=120, job=None):
    """With a `job` from `start`, fails with its messages as soon as it has ended."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert job is None or job.poll() is None, f"the job ended first: {job.stderr.read()}"
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
