"""Finds the environments that set_up_peers.sh makes for the peers' libraries."""

import os
from pathlib import Path

NAMES = ("ray", "webdataset", "sahi", "cleanvision", "torch")


def python_of(name: str) -> Path:
    """Returns the interpreter of one of NAMES, or ends the section with how to make it."""
    if name in absent():
        raise SystemExit(absence_message([name]))
    return _folder() / name / "bin/python"


def absent() -> list[str]:
    """Returns the environments that the script has not finished. It writes .pins last."""
    return [name for name in NAMES if not (_folder() / name / ".pins").exists()]


def absence_message(names: list[str]) -> str:
    return (
        f"{_folder()} has no environment for {', '.join(names)}. Run benchmarks/set_up_peers.sh, "
        "or set IMG2TFRECORD_CACHE as you did for it."
    )


def _folder() -> Path:
    cache = os.environ.get("IMG2TFRECORD_CACHE") or Path(__file__).parents[1] / ".cache"
    return Path(cache, "peers").absolute()
