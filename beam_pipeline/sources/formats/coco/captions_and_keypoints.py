"""COCO's captions and keypoints, which may lie in files beside its instances."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import msgspec

from beam_pipeline.core.errors import Rejected, UsageError
from beam_pipeline.core.messages import counted, log, quoted
from beam_pipeline.fields.keypoints import are_points
from beam_pipeline.sources.formats.coco.json_file import (
    Category,
    Detailed,
    Faulty,
    read_captions,
    read_instances,
)
from beam_pipeline.sources.text.text_file import TextFile, first_text
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import input_store

PREFIXES = {"boxes": "instances", "keypoints": "person_keypoints", "captions": "captions"}
OFFICIAL_NAME = re.compile(rf"({'|'.join(PREFIXES.values())})_(.+?)([0-9]{{4}})?\.json")


def beside(file: TextFile, kind: str) -> TextFile | None:
    """The file of that kind for the same split, by COCO's own names."""
    if not (match := OFFICIAL_NAME.fullmatch(name := paths.basename(file.path))):
        return None
    path = paths.join(paths.parent(file.path), PREFIXES[kind] + name[match.end(1) :])
    return (
        first_text(path, file.encoding)
        if path != file.path and input_store(path).info(path)
        else None
    )


def captions_by_image(file: TextFile | None) -> dict[str, list[str]]:
    found = defaultdict(list)
    for item in read_captions(file) if file else ():
        if text := item.caption.strip():
            found[str(item.image_id)].append(text)
    return found


class Skeletons:
    """The keypoints of all categories, as one list of names."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self._places: dict[int, list[int]] = {}

    def add(self, file: TextFile, categories: Sequence[Category]) -> None:
        for category in categories:
            own = category.keypoints if isinstance(category.keypoints, list) else []
            if len(set(names := list(map(str, own)))) < len(names):
                raise UsageError(f"{file.name}: {quoted(category.name)} names a keypoint twice.")
            self.names += [name for name in names if name not in self.names]
            places = list(map(self.names.index, names))
            if places and self._places.setdefault(category.id, places) != places:
                raise UsageError(
                    f"{file.name}: {quoted(category.name)} has other keypoints elsewhere."
                )

    def points(self, category: int, text: msgspec.Raw | bytes) -> Sequence[float]:
        """Raises Rejected."""
        places = self._places.get(category, ())
        try:
            values = msgspec.json.decode(text or b"null", type=list[float] | None) or []
        except msgspec.DecodeError as error:
            raise Rejected(f"its `keypoints` are faulty: {error}") from None
        if not any(values):
            return ()
        if not are_points(values, len(places)):
            raise Rejected(
                f"its `keypoints` are not the {len(places)} that its category names, each as x, y "
                "and 0, 1 or 2"
            )
        points = [0.0] * 3 * len(self.names)
        for at, place in enumerate(places):
            points[3 * place : 3 * place + 3] = values[3 * at : 3 * at + 3]
        return points


class JoinedPoints:
    """The keypoints of a file of their own, by each annotation's id and image."""

    def __init__(self, file: TextFile) -> None:
        self._name = file.name
        self._texts: dict[tuple[Any, str], bytes] = {}
        for item in read_instances(file, Detailed).annotations:
            if isinstance(item, Faulty) or not isinstance(item, Detailed) or item.id is None:
                cause = item.reason if isinstance(item, Faulty) else "an annotation has no `id`"
                raise UsageError(f"{file.name} cannot be joined to the instances: {cause}.")
            self._texts[item.id, str(item.image_id)] = bytes(item.keypoints)

    def pop(self, item: Detailed) -> bytes:
        return self._texts.pop((item.id, str(item.image_id)), b"")

    def warn_of_rest(self) -> None:
        if self._texts:
            log.warning(
                f"{self._name}: left out {counted(len(self._texts), 'annotation')} whose id no "
                "instance has. For this file alone, give it as SOURCE."
            )
