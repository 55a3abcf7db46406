"""Generate a small CelebA look-alike, convert it, and read it back."""

import argparse
import importlib.util
import os
import shlex
import subprocess
import sys
from pathlib import Path

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import extra_hint

_FACES = 1200
_MARK = ".img2tfrecord-demo"
_READ_BACK = """\
from beam_pipeline import reader
ds = reader.load({out}, batch_size=64, shuffle=True, as_supervised=True)
images, labels = next(iter(ds))
print("images", images.shape, "labels", labels.shape, "batches", len(ds))"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        metavar="DIR",
        nargs="?",
        default="img2tfrecord-demo",
        help="(default: %(default)s)",
    )


def run(arguments: argparse.Namespace) -> int:
    from beam_pipeline.tools import demo_faces
    from beam_pipeline.tools.describe import literal

    folder = Path(arguments.folder)
    if (
        folder.exists()
        and not (folder / _MARK).exists()
        and (folder.is_file() or os.listdir(folder))
    ):
        raise UsageError(f"{folder} holds other files. Name a new or empty folder for the demo.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARK).touch()
    print(f"Drawing {_FACES:,} faces in {folder}")
    labels, out = str(demo_faces.write_dataset(folder, _FACES)), str(folder / "out")
    convert = ["convert", labels, out, "--attributes", ",".join(demo_faces.VISIBLE)]
    convert += "--height 128 --width 96 --split train=1000,test=rest --overwrite".split()
    for command in (convert, ["verify", out, "--decode"], ["preview", out, "--out", f"{out}.png"]):
        print(f"\n$ img2tfrecord {shlex.join(command)}", flush=True)
        flags = ["--verbose"] if arguments.verbose else []
        if status := subprocess.call([sys.executable, "-m", "beam_pipeline", *command, *flags]):
            return status
    code = _READ_BACK.format(out=literal(out))
    print("\n" + "\n".join(f">>> {line}" for line in code.splitlines()), flush=True)
    if importlib.util.find_spec("tensorflow") is None:
        print(f"That needs {extra_hint('tensorflow')}")
        return 0
    # TensorFlow's start-up notes are shown only if it fails.
    done = subprocess.run([sys.executable, "-c", code], stderr=subprocess.PIPE, text=True)
    if done.returncode or arguments.verbose:
        print(done.stderr, file=sys.stderr)
    return 1 if done.returncode else 0
