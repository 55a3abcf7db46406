"""Normalizes the names of an archive's members and resolves its links, so that none leads out."""

import posixpath
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from beam_pipeline.core.messages import counted, listed, log, printable
from beam_pipeline.core.names import looks_like_image
from beam_pipeline.storage.archives.index import ArchiveIndex
from beam_pipeline.storage.archives.member import Member
from beam_pipeline.storage.archives.ranges import Container

_MAX_LINK_HOPS = 40  # links may form a loop


@dataclass
class MemberNames:
    """Collects one archive's links and unsafe names while it is listed, and then builds its index.

    The code that lists a zip or a tar passes each name through `inside`, and reports each link.
    """

    shown: str  # the archive's name, for messages
    container: Container
    _links: dict[str, str] = field(default_factory=dict)  # each link's target
    _unsafe_names: list[str] = field(default_factory=list)

    def safe_name(self, name: str) -> str | None:
        """Returns the name that unpacking would give a member, or None if it would leave it out."""
        if "./" not in name and "//" not in name and not name.startswith("/"):
            return name
        steps = [step for step in name.split("/") if step not in ("", ".")]
        if ".." in steps:
            self._unsafe_names.append(name)
            return None
        return "/".join(steps) or None

    def link(self, name: str, target: str) -> None:
        """Notes a link whose `target` is relative to the archive's top, as a hard link's is."""
        self._links[name] = posixpath.normpath(target)

    def symbolic_link(self, name: str, target: str) -> None:
        """Notes a link whose `target` is relative to the link's own folder."""
        self.link(name, posixpath.join(posixpath.dirname(name), target))

    def index(self, members: Iterable[tuple[str, Member]]) -> ArchiveIndex:
        """Returns the index of the members and the links, and warns of what it leaves out."""
        index = ArchiveIndex(members)  # only once this has consumed `members` are all links known
        if index.repeated:
            log.warning(
                f"{self.shown} has several members with one name, and the last is read: "
                f"{listed(index.repeated, 3)}."
            )
        if self._unsafe_names:
            log.warning(
                f"Skipped {counted(len(self._unsafe_names), 'member')} of {self.shown} with `..` "
                f"in the name: {listed(self._unsafe_names, 3)}."
            )
        if not self._links:
            return index
        index_with_links = ArchiveIndex(self._members_and_links(index))
        index_with_links.repeated = index.repeated
        return index_with_links

    def _members_and_links(self, index: ArchiveIndex) -> Iterator[tuple[str, Member]]:
        """Yields the members of `index`, and then each link as the member that it leads to.

        A broken link that is named like an image becomes a faulty member, so that its row is
        rejected with a reason. Other broken links are skipped with a warning.
        """
        for name in index.in_order():
            if member := index.get(name):
                yield name, member
        skipped = []
        for name, target in self._links.items():
            for _ in range(_MAX_LINK_HOPS):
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
