"""Normalizes the names of an archive's members and resolves its links, so that none leads out."""

import posixpath
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

from beam_pipeline.core.messages import counted, listed, log, printable
from beam_pipeline.core.names import looks_like_image
from beam_pipeline.storage.archives.index import ArchiveIndex
from beam_pipeline.storage.archives.links import resolve_links
from beam_pipeline.storage.archives.member import Member
from beam_pipeline.storage.archives.ranges import Container


@dataclass
class MemberNames:
    """Collects one archive's links and unsafe names while it is listed, and then builds its index.

    The code that lists a zip or a tar passes each name through `safe_name`, and reports each link.
    """

    shown: str  # the archive's name, for messages
    container: Container
    _links: dict[str, str] = field(default_factory=dict)  # targets, relative to each link's folder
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
        self._links[name] = "../" * name.count("/") + target

    def symbolic_link(self, name: str, target: str) -> None:
        """Notes a link whose `target` is relative to the link's own folder."""
        self._links[name] = target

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
        folder_links = self._links_to_folders(index)
        index_with_links = ArchiveIndex(self._members_and_links(index, folder_links))
        index_with_links.repeated = index.repeated
        index_with_links.add_folder_links(folder_links)
        return index_with_links

    def _links_to_folders(self, index: ArchiveIndex) -> dict[str, str]:
        """Returns the links that lead to a folder, which may itself hold nothing but links."""
        folders_of_links = {
            name[:end] for name in self._links for end, letter in enumerate(name) if letter == "/"
        }
        found = {}
        for name, target in self._links.items():
            # A link must not hide members that the archive has below its name.
            folder = None if index.is_folder(name) else resolve_links(name, self._links)
            if folder is not None and (folder in folders_of_links or index.is_folder(folder)):
                found[name] = target
        return found

    def _members_and_links(
        self, index: ArchiveIndex, folder_links: Collection[str]
    ) -> Iterator[tuple[str, Member]]:
        """Yields the members of `index`, and then each link to a file as that file's member.

        A broken link that is named like an image becomes a faulty member, so that its row is
        rejected with a reason. Other broken links are skipped with a warning.
        """
        for name in index.in_order():
            if member := index.get(name):
                yield name, member
        skipped = []
        for name, relative_target in self._links.items():
            if name in folder_links:
                continue
            target = posixpath.normpath(posixpath.join(posixpath.dirname(name), relative_target))
            if member := index.get(resolve_links(name, self._links) or ""):
                yield name, member
            elif looks_like_image(name):
                fault = f"it is a link to {printable(target)}, which is not in its archive"
                yield name, Member.faulty(self.container, fault)
            else:
                skipped.append(f"{name} (to {target})")
        if skipped:
            log.warning(
                f"Skipped {counted(len(skipped), 'link')} to no file or folder within "
                f"{self.shown}: {listed(skipped, 3)}."
            )
