"""Generate a small CelebA look-alike, convert it, and read it back."""

import argparse
import importlib.util
import os
import subprocess
import sys
from pathlib import Path

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import extra_hint
from beam_pipeline.core.system import shell

_NUM_FACES = 1200
_MARKER_FILE = ".img2tfrecord-demo"  # it marks a folder that the demo may write into again
_READ_BACK_CODE = """\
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
    """Runs the demo's steps as a user would type them. Returns the exit status."""
    from beam_pipeline.tools import demo_faces

    folder = Path(arguments.folder)
    _prepare_folder(folder)
    print(f"Drawing {_NUM_FACES:,} faces in {folder}")
    labels = str(demo_faces.write_dataset(folder, _NUM_FACES))
    out = str(folder / "out")
    convert = ["convert", labels, out, "--attributes", ",".join(demo_faces.VISIBLE)]
    convert += "--height 128 --width 96 --split train=1000,test=rest --overwrite".split()
    flags = ["--verbose"] if arguments.verbose else []
    for command in (convert, ["verify", out, "--decode"], ["preview", out, "--out", f"{out}.png"]):
        print(f"\n$ img2tfrecord {shell.join(command)}", flush=True)
        status = subprocess.call([sys.executable, "-m", "beam_pipeline", *command, *flags])
        if status:
            return status
    return _read_back(out, arguments.verbose)


def _prepare_folder(folder: Path) -> None:
    """Makes the demo's folder. Raises UsageError if the user's own files are in the way."""
    is_foreign = folder.exists() and not (folder / _MARKER_FILE).exists()
    if is_foreign and (folder.is_file() or os.listdir(folder)):
        raise UsageError(f"{folder} holds other files. Name a new or empty folder for the demo.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARKER_FILE).touch()


def _read_back(out: str, verbose: bool) -> int:
    """Shows the code that loads the dataset, and runs it if TensorFlow is installed."""
    from beam_pipeline.tools.describe import literal

    code = _READ_BACK_CODE.format(out=literal(out))
    print("\n" + "\n".join(f">>> {line}" for line in code.splitlines()), flush=True)
    if importlib.util.find_spec("tensorflow") is None:
        print(f"That needs {extra_hint('tensorflow')}")
        return 0
    # TensorFlow's start-up notes are shown only if it fails.
    result = subprocess.run([sys.executable, "-c", code], stderr=subprocess.PIPE, errors="replace")
    if result.returncode or verbose:
        print(result.stderr, file=sys.stderr)
    return 1 if result.returncode else 0
