"""What a tool's PATH means: a dataset of ours, or loose TFRecord files."""

from collections.abc import Sequence
from dataclasses import dataclass

from beam_pipeline.core.manifest import Manifest
from beam_pipeline.storage import paths, store_for
from beam_pipeline.storage.dataset import finished_manifest


@dataclass(frozen=True)
class Dataset:
    folder: str
    manifest: Manifest


def find_dataset(patterns: Sequence[str]) -> Dataset | None:
    folder = paths.absolute(patterns[0]).removesuffix("/manifest.json")
    if len(patterns) > 1 or not store_for(folder).is_folder(folder):
        return None
    manifest = finished_manifest(folder, foreign_ok=True)
    return Dataset(folder, manifest) if manifest else None
