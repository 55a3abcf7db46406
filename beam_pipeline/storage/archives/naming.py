"""The names of an archive's members, and its links, none of which leads out of it."""

import posixpath
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from beam_pipeline.core.messages import counted, listed, log, printable
from beam_pipeline.core.names import looks_like_image
from beam_pipeline.storage.archives.index import Index
from beam_pipeline.storage.archives.member import Member
from beam_pipeline.storage.archives.ranges import Container

_MOST_HOPS = 40


@dataclass
class Naming:
    shown: str  # the archive's name
    container: Container
    _links: dict[str, str] = field(default_factory=dict)
    _outside: list[str] = field(default_factory=list)

    def inside(self, name: str) -> str | None:
        """As unpacking would name it. None for what it would leave out."""
        if "./" not in name and "//" not in name and not name.startswith("/"):
            return name
        steps = [step for step in name.split("/") if step not in ("", ".")]
        if ".." in steps:
            self._outside.append(name)
            return None
        return "/".join(steps) or None

    def link(self, name: str, target: str) -> None:
        """`target` is relative to the archive's top."""
        self._links[name] = posixpath.normpath(target)

    def symbolic_link(self, name: str, target: str) -> None:
        self.link(name, posixpath.join(posixpath.dirname(name), target))

    def index(self, members: Iterable[tuple[str, Member]]) -> Index:
        """Once `members` is used up, the links are known."""
        index = Index(members)
        if index.repeated:
            log.warning(
                f"{self.shown} has several members with one name, and the last is read: "
                f"{listed(index.repeated, 3)}."
            )
        if self._outside:
            log.warning(
                f"Skipped {counted(len(self._outside), 'member')} of {self.shown} with `..` in "
                f"the name: {listed(self._outside, 3)}."
            )
        if self._links:
            index, repeated = Index(self._with_links(index)), index.repeated
            index.repeated = repeated
        return index

    def _with_links(self, index: Index) -> Iterator[tuple[str, Member]]:
        yield from ((name, one) for name in index.in_order() if (one := index.get(name)))
        skipped = []
        for name, target in self._links.items():
            for _ in range(_MOST_HOPS):
                target = self._links.get(target, target)
            if member := index.get(target):
                yield name, member
            elif looks_like_image(name):
                fault = f"it is a link to {printable(target)}, which is not in its archive"
                yield name, Member.faulty(self.container, fault)
            else:
                skipped.append(name)
        if skipped:
            log.warning(
                f"Skipped {counted(len(skipped), 'link')} to no file of {self.shown}: "
                f"{listed(skipped, 3)}."
            )
