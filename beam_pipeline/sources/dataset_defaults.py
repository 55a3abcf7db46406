"""What the dataset in OUTPUT says of how to read a source that is added to it.

A format takes only what fits its source. A table takes the label column if it has one of that
name, and a folder of classes takes no column at all.
"""

from dataclasses import dataclass
from typing import Any

from beam_pipeline.core.features import COLUMN, FeatureSpec
from beam_pipeline.core.manifest import Manifest

# For each kind of --annotations, the contents of which any shows that a dataset stores it.
_CONTENTS_OF_KINDS = {
    "boxes": {"box_xmin"},
    "masks": {"mask", "instance_masks"},
    "keypoints": {"keypoint_x"},
    "captions": {"captions"},
}


@dataclass(frozen=True)
class DatasetDefaults:
    """A dataset, as the source of the options that the user has not given."""

    folder: str
    manifest: Manifest
    given: frozenset[str]  # the label options that the user gave; a format may set further ones

    def recorded(self, option: str) -> Any:
        """Returns the value with which the dataset's source was read, or None if it is unknown."""
        manifest = self.manifest
        return manifest.source_options.get(option, manifest.settings.get(option))

    @property
    def decides_labels(self) -> bool:
        """Whether the user has left it to the dataset which columns hold the labels."""
        return self.given.isdisjoint(("label_column", "attributes"))

    @property
    def columns(self) -> dict[str, FeatureSpec]:
        """The kept columns, by their stored names."""
        return {
            spec.content.removeprefix(COLUMN): spec
            for spec in self.manifest.features.values()
            if spec.content and spec.content.startswith(COLUMN)
        }

    def original_name(self, stored_name: str) -> str:
        """Returns the name that a kept column had in the dataset's source."""
        for item in self.recorded("keep_columns") or ():
            original, _, new_name = item.rpartition("=")
            if original and stored_name in (new_name, new_name.rpartition(":")[0]):
                return str(original)
        return stored_name

    @property
    def classes(self) -> list[str] | None:
        """The dataset's --classes with those that it has gained since, if it was made with any."""
        chosen, manifest = self.recorded("classes"), self.manifest
        if not chosen:
            return None
        for names in (manifest.classes, manifest.attributes, manifest.mask_classes):
            if chosen[-1] in names:
                gained = names[names.index(chosen[-1]) + 1 :]
                return list(dict.fromkeys([*chosen, *gained]))
        return list(chosen)

    @property
    def only_classes(self) -> list[str] | None:
        """The dataset's --only-classes with those that it has gained since, if it has any."""
        only = self.recorded("only_classes")
        if not only:
            return None
        manifest, splits = self.manifest, self.manifest.splits.values()
        gained = []
        for names, counts in (
            (manifest.classes or manifest.attributes, [split.label_counts for split in splits]),
            (manifest.box_classes, [split.box_counts for split in splits]),
            (manifest.mask_classes[1:], [split.pixel_counts for split in splits]),
        ):
            if not set(only).isdisjoint(names):
                gained += [name for name in names if any(one.get(name) for one in counts)]
        return list(dict.fromkeys([*only, *gained]))

    def annotations(self, with_class_masks: bool = True) -> list[str]:
        """Returns the kinds of --annotations that the records hold."""
        contents = {spec.content for spec in self.manifest.features.values()}
        if not with_class_masks:
            contents.discard("mask")
        return [kind for kind, signs in _CONTENTS_OF_KINDS.items() if signs & contents]
