"""Turns the categories of COCO's files into the classes of their boxes."""

from collections import Counter
from collections.abc import Sequence

from beam_pipeline.core import limits
from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import listed, log, quoted
from beam_pipeline.sources.formats.coco.json_file import Category, uses_category_zero
from beam_pipeline.sources.text.text_file import TextFile


class Categories:
    """The categories of all of a source's files, which must agree.

    Attributes:
        names: Each category's name, by its id.
    """

    def __init__(self) -> None:
        self.names: dict[int, str] = {}
        self._parent_names: set[str] = set()  # the supercategories of those with other ids than 0

    @property
    def first_id(self) -> int:
        """The id that becomes the first class."""
        return 0 if 0 in self.names else 1

    def add(self, file: TextFile, categories: Sequence[Category]) -> None:
        """Adds a file's categories. Raises UsageError if one is invalid, or differs elsewhere."""
        for category in categories:
            name = str(category.name)
            if not 0 <= category.id < limits.MAX_CLASSES:
                raise UsageError(
                    f"{file.name}: category id {category.id} is not from 0 to "
                    f"{limits.MAX_CLASSES - 1:,}."
                )
            if self.names.setdefault(category.id, name) != name:
                raise UsageError(
                    f"{file.name}: category {category.id} is {quoted(name)}, "
                    f"but elsewhere {quoted(self.names[category.id])}."
                )
            if category.id:
                self._parent_names.add(str(category.supercategory))

    def finish(self, files: Sequence[TextFile], chosen: Sequence[str] | None) -> list[str]:
        """Decides the classes once all `files` are added, and returns lines for the summary.

        `chosen` has the names from --classes.
        """
        summary = []
        if self._hides_a_class(files, chosen or ()):
            parent = quoted(self.names.pop(0))
            summary.append(f"Category 0, {parent}, is only the others' parent, and is no class.")
        if self.first_id == 0 and not chosen:
            log.warning("A category has the id 0, the background's, so every id is raised by 1.")
        if renamed := [new for id_, new in self._unique_names().items() if new != self.names[id_]]:
            log.warning(f"Categories that share a name get their ids added: {listed(renamed)}.")
        return summary

    def _hides_a_class(self, files: Sequence[TextFile], chosen: Sequence[str]) -> bool:
        """Returns whether category 0 is Roboflow's empty parent, and has a real class's name.

        A parent with a name of its own stays a class, since datasets have been numbered with it. So
        does one whose namesake is chosen under the name with its id.
        """
        name = self.names.get(0)
        namesakes = [id_ for id_, other in self.names.items() if id_ and other == name]
        if name not in self._parent_names or not namesakes:
            return False
        if any(f"{name}_{id_}" in chosen for id_ in namesakes):
            return False
        return not any(map(uses_category_zero, files))

    def class_names(self) -> list[str]:
        """Returns a name for each id in order, or "" for an id that no category has."""
        names = self._unique_names()
        return [names.get(id_, "") for id_ in range(self.first_id, max(names, default=0) + 1)]

    def _unique_names(self) -> dict[int, str]:
        """Returns the names by id, with `NAME_ID` for those that several categories have."""
        uses = Counter(self.names.values())
        return {
            id_: name if uses[name] == 1 else f"{name}_{id_}" for id_, name in self.names.items()
        }
