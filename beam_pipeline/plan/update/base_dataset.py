"""The dataset that a job adds to."""

from dataclasses import dataclass, replace
from typing import Any

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.core.messages import printable
from beam_pipeline.fields.base import Names
from beam_pipeline.fields.layouts import first_class_of
from beam_pipeline.fields.rows import SourceInfo
from beam_pipeline.sources.listing.class_reference import box_names_of
from beam_pipeline.sources.listing.mask_classes import before_selection, inherited_mask_values
from beam_pipeline.storage import paths

# This ends every message that refuses to add to a dataset.
OTHER_WAYS = "convert anew with --overwrite, or choose another OUTPUT"


@dataclass(frozen=True)
class BaseDataset:
    """The dataset that a job adds to, as the launcher found it. It is pickled for a worker."""

    folder: str
    manifest: Manifest
    checksum: str  # of the manifest, so that the commit notices if another job has changed it
    signatures: dict[str, int]  # by shard, the sum of its source files' signatures
    rejected_rows: list[dict[str, Any]]  # as in rejected.jsonl, but in the order of the shards
    damaged: frozenset[str]  # the shards to make again

    @property
    def shown(self) -> str:
        """The folder, as messages show it."""
        return printable(paths.shown(self.folder))

    @property
    def names(self) -> dict[str, Names]:
        """The names of its classes and attributes, in the form that a `Catalog` has them."""
        manifest = self.manifest
        first_class = first_class_of(manifest)
        return {
            "classes": manifest.classes[first_class:] if manifest.label_type == "class" else (),
            "box_classes": box_names_of(manifest),
            "attributes": manifest.attributes,
        }

    def with_mask_settings(self, info: SourceInfo) -> SourceInfo:
        """Returns `info` with the dataset's mask classes and values, where it gives none itself.

        So a source's masks are read as the dataset's were, whatever they look like.
        """
        manifest = before_selection(self.manifest)
        classes = manifest.mask_classes
        if not (info.masks and classes):
            return info
        are_only_numbered = all(map(str.isdigit, classes))
        names = info.mask_names or (() if are_only_numbered else classes)
        values = inherited_mask_values(info, manifest)
        return replace(info, mask_names=names, mask_values=values)

    def refusal(self, cause: str, suggestion: str) -> UsageError:
        """Returns the error that refuses a job. `cause` follows the words "holds a dataset"."""
        return UsageError(
            f"{self.shown} holds a dataset {printable(cause)}. {suggestion}, {OTHER_WAYS}."
        )
