"""Reads COCO's keypoints, which may lie in a file beside the instances."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import msgspec

from beam_pipeline.core.errors import Rejected, UsageError
from beam_pipeline.core.messages import counted, log, quoted
from beam_pipeline.fields.keypoints import are_points
from beam_pipeline.sources.formats.coco.json_file import (
    Category,
    DetailedAnnotation,
    InvalidEntry,
    read_instances,
)
from beam_pipeline.sources.text.text_file import TextFile


class Skeletons:
    """Merges the keypoints of all categories into one list of names.

    Every object gets a value for each name, and zeros for those that its category lacks.
    """

    def __init__(self) -> None:
        self.names: list[str] = []
        self._positions: dict[int, list[int]] = {}  # by category id: its keypoints in `names`

    def add(self, file: TextFile, categories: Sequence[Category]) -> None:
        """Adds the keypoint names of a file's categories. Raises UsageError if they conflict."""
        for category in categories:
            if not isinstance(category.keypoints, list):
                continue
            names = [str(name) for name in category.keypoints]
            if len(set(names)) < len(names):
                raise UsageError(f"{file.name}: {quoted(category.name)} names a keypoint twice.")
            self.names += [name for name in names if name not in self.names]
            positions = [self.names.index(name) for name in names]
            if positions and self._positions.setdefault(category.id, positions) != positions:
                raise UsageError(
                    f"{file.name}: {quoted(category.name)} has other keypoints elsewhere."
                )

    def number(self, files: Sequence[TextFile]) -> None:
        """Names the keypoints 0, 1 and so on. A category has as many as most of its objects do."""
        lengths: dict[int, Counter[int]] = defaultdict(Counter)
        for file in files:
            for entry in read_instances(file, DetailedAnnotation).annotations:
                if isinstance(entry, DetailedAnnotation):
                    values = bytes(entry.keypoints).count(b",") + 1
                    if values % 3 == 0:
                        lengths[entry.category_id][values // 3] += 1
        if not lengths:
            raise UsageError(
                f"{files[0].name}: no annotation's `keypoints` are triples of x, y and visibility. "
                "Other forms are not supported."
            )
        for category_id, counts in lengths.items():
            [(length, _)] = counts.most_common(1)
            self._positions[category_id] = list(range(length))
        self.names = [str(number) for number in range(max(map(len, self._positions.values())))]

    def parse(self, category_id: int, text: msgspec.Raw | bytes) -> Sequence[float]:
        """Returns x, y and visibility for each of `names`, from an annotation's JSON array.

        Returns nothing if no keypoint is labelled. Raises Rejected if the array is invalid.
        """
        positions = self._positions.get(category_id, ())
        try:
            values = msgspec.json.decode(text or b"null", type=list[float] | None) or []
        except msgspec.DecodeError as error:
            raise Rejected(f"its `keypoints` are faulty: {error}") from None
        if not any(values):
            return ()
        if not are_points(values, len(positions)):
            raise Rejected(
                f"its `keypoints` are not the {len(positions)} that its category names, "
                "each as x, y and 0, 1 or 2"
            )
        merged = [0.0] * 3 * len(self.names)
        for index, position in enumerate(positions):
            merged[3 * position : 3 * position + 3] = values[3 * index : 3 * index + 3]
        return merged


class KeypointFile:
    """Holds the keypoints of a separate file, to join them by annotation id and image id."""

    def __init__(self, file: TextFile) -> None:
        self._name = file.name
        self._texts: dict[tuple[Any, str], bytes] = {}
        for entry in read_instances(file, DetailedAnnotation).annotations:
            if isinstance(entry, InvalidEntry):
                raise self._cannot_join(entry.reason)
            if not isinstance(entry, DetailedAnnotation) or entry.id is None:
                raise self._cannot_join("an annotation has no `id`")
            self._texts[entry.id, str(entry.image_id)] = bytes(entry.keypoints)

    def _cannot_join(self, cause: str) -> UsageError:
        return UsageError(f"{self._name} cannot be joined to the instances: {cause}.")

    def pop(self, instance: DetailedAnnotation) -> bytes:
        """Removes and returns the JSON text of an instance's keypoints, which may be empty."""
        return self._texts.pop((instance.id, str(instance.image_id)), b"")

    def warn_of_unjoined(self) -> None:
        """Warns of the annotations that no instance has asked for."""
        if self._texts:
            log.warning(
                f"{self._name}: left out {counted(len(self._texts), 'annotation')} whose id no "
                "instance has. For this file alone, give it as SOURCE."
            )
