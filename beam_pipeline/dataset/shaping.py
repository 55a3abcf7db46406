"""What both readers make of a dataset's features: their names, their types, and how they move."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.features import IMAGE_CONTENTS, MASK_CONTENTS
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.core.views import ViewOptions, Views
from beam_pipeline.fields.base import Element, ViewBatch
from beam_pipeline.fields.registry import KINDS, element_groups, target_of


@dataclass
class Shaping:
    manifest: Manifest
    view: ViewOptions
    as_supervised: bool
    keys: dict[str | None, str] = field(init=False)  # by content

    def __post_init__(self) -> None:
        keys = self.keys = {spec.content: key for key, spec in self.manifest.features.items()}
        self.image = next(keys[content] for content in IMAGE_CONTENTS if content in keys)
        self.masks = tuple(keys[content] for content in MASK_CONTENTS if content in keys)
        self.size_keys = tuple(keys[side] for side in ("height", "width") if side in keys)
        self._groups = element_groups(keys)
        if self.as_supervised and not self._groups:
            raise UsageError("as_supervised=True needs labels, and this dataset has none.")
        for kind in KINDS if self.view.moves else ():
            kind.check_view(self.manifest, self.view)

    def padding(self) -> dict[str, Any]:
        """By each element's name, where it is not 0."""
        own = (
            (key, kind.padding(spec))
            for key, spec in self.manifest.features.items()
            for kind in KINDS
        )
        parts = {part.name: part.padding for group in self._groups for part in group}
        return {key: padding for key, padding in own if padding is not None} | parts

    def outside(self, key: str) -> int:
        """The value around a padded mask."""
        is_of_classes = self.manifest.features[key].content == MASK_CONTENTS[0]
        return self.manifest.mask_ignore or 0 if is_of_classes else 0

    def transform_view(
        self, views: Views, flat: dict[str, Any], rows: Mapping[str, Any]
    ) -> dict[str, Any]:
        """Moves the `flat` values of a batch, by key. Gives a flag for each value that may go."""
        contents = {key: spec.content for key, spec in self.manifest.features.items()}
        values = {contents[key]: value for key, value in flat.items()}
        by_content = {contents[key]: value for key, value in rows.items()}
        batch = ViewBatch(self.manifest, self.view, views, values, by_content, {})
        for kind in KINDS:
            kind.transform_view(batch)
        flat.update({key: values[contents[key]] for key in flat})
        return {key: batch.kept[contents[key]] for key in flat if contents[key] in batch.kept}

    def elements(
        self, stored: dict[str, Any], build: Callable[[Element, list[Any]], Any]
    ) -> dict[str, Any]:
        """Under the same names in every layout."""
        named = {"image": stored.pop(self.image)}
        for part in (part for group in reversed(self._groups) for part in group):
            named[part.name] = build(part, [stored.pop(self.keys[one]) for one in part.contents])
        return {**stored, **named}

    def finished(self, element: dict[str, Any]) -> Any:
        if not self.as_supervised:
            return element
        target = {part.name: element[part.name] for part in target_of(self._groups)}
        return element["image"], target if len(target) > 1 else target.popitem()[1]
