"""Lists the members of a tar, by one pass over its headers.

The members of a plain tar are byte ranges of it. Those of a compressed or nested tar cannot be read
by range, so they are copied to the spool during that pass.
"""

import lzma
import tarfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import IO, Any, NamedTuple, Self

from beam_pipeline.core import limits
from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import printable
from beam_pipeline.core.names import looks_like_image
from beam_pipeline.storage.archives.member import Member
from beam_pipeline.storage.archives.naming import MemberNames
from beam_pipeline.storage.archives.ranges import Container
from beam_pipeline.storage.base import too_large

CopyToSpool = Callable[[IO[bytes]], Member]

COMPRESSIONS = {  # by a file's first bytes, and as `tarfile` names them
    b"\x1f\x8b": "gz",
    **{b"BZh%d1AY" % level: "bz2" for level in range(1, 10)},
    b"\xfd7zXZ\0": "xz",
}
_DAMAGE_ERRORS = (tarfile.TarError, EOFError, OSError, zlib.error, lzma.LZMAError, ValueError)


class _StrictHeader(tarfile.TarInfo):
    """A header that raises if it is cut or damaged, which `tarfile` takes for the archive's end."""

    @classmethod
    def fromtarfile(cls, tar: Any) -> Self:
        # A tar ends in blocks of zeros, and the file may stop only after one of those. Whether the
        # last block was one is noted on `tar`, since nothing else lasts from header to header.
        follows_end_mark = getattr(tar, "is_at_end", False)
        tar.is_at_end = False
        try:
            return super().fromtarfile(tar)
        except tarfile.HeaderError as error:
            tar.is_at_end = str(error) == "end of file header"
            is_end_of_data = str(error) in ("empty header", "truncated header")
            if tar.is_at_end or (follows_end_mark and is_end_of_data):
                raise
            raise tarfile.ReadError(f"no sound header at byte {tar.offset:,}") from None


class _TarEntry(NamedTuple):
    """A regular file of a tar that is being listed."""

    name: str  # as the index has it
    header: tarfile.TarInfo
    tar: Any

    def open(self) -> IO[bytes]:
        return self.tar.extractfile(self.header)


class TarListing:
    """Lists the members of one tar.

    Args:
        naming: Normalizes the members' names, and collects the links.
        encoding: That of the names which are not UTF-8.
        copy_to_spool: Copies a member, and returns where it now lies. Without it, the members are
            ranges of the tar itself.
        images_in: The tar's decompressed stream. With it, images are not copied, but are ranges
            of that stream.
    """

    def __init__(
        self,
        naming: MemberNames,
        encoding: str | None,
        copy_to_spool: CopyToSpool | None = None,
        images_in: Container | None = None,
    ) -> None:
        self._naming = naming
        self._encoding = encoding
        self._copy_to_spool = copy_to_spool
        self._images_in = images_in

    def members(self, file: IO[bytes], compression: str) -> Iterator[tuple[str, Member]]:
        """Yields the name and the location of each file in the tar.

        If it holds tars and no images, as ImageNet's does, each inner tar becomes a folder. That is
        known only at its end, so the inner tars' members are held back until then.
        """
        inner_tars: list[str] = []
        inner_members: list[tuple[str, Member]] = []
        has_images = False
        for entry in self._entries(file, compression, self._naming.shown, prefix=""):
            if not has_images and looks_like_image(entry.name):
                has_images = True
                inner_members.clear()
            if has_images or not _is_tar_name(entry.name):
                yield entry.name, self._member(entry, tar_offset=0)
            else:
                inner_tars.append(entry.name)
                inner_members.extend(self._inner_members(entry))

        if inner_members:
            yield from inner_members
        else:
            fault = "it is an archive within an archive of pictures"
            for name in inner_tars:
                yield name, Member.faulty(self._naming.container, fault)

    def _inner_members(self, inner_tar: _TarEntry) -> Iterator[tuple[str, Member]]:
        """Yields the members of a tar within this one, below a folder that is named after it."""
        shown = f"{self._naming.shown}/{printable(inner_tar.name)}"
        folder = inner_tar.name[: -len(".tar")]
        for entry in self._entries(inner_tar.open(), "", shown, prefix=f"{folder}/"):
            yield entry.name, self._member(entry, tar_offset=inner_tar.header.offset_data)

    def _entries(self, file: Any, compression: str, shown: str, prefix: str) -> Iterator[_TarEntry]:
        """Yields a tar's regular files, with `prefix` before their names, and notes its links."""
        try:
            mode: Any = f"r:{compression}"
            # Reading past the end mark finds tars that were concatenated, and checks gzip's CRC.
            with tarfile.open(
                fileobj=file, mode=mode, tarinfo=_StrictHeader, ignore_zeros=True, encoding="utf-8"
            ) as tar:
                while header := tar.next():
                    # `tarfile` would keep every header in memory.
                    tar.members.clear()  # type: ignore[attr-defined]
                    if header.isdir():
                        continue
                    name = self._naming.safe_name(self._decoded(header.name))
                    if not name:
                        continue
                    if header.issym():
                        self._naming.symbolic_link(prefix + name, self._decoded(header.linkname))
                    elif header.islnk():
                        target = self._decoded(header.linkname).lstrip("/")
                        self._naming.link(prefix + name, prefix + target)
                    elif header.isreg():
                        yield _TarEntry(prefix + name, header, tar)
        except UsageError:
            raise
        except _DAMAGE_ERRORS as error:
            raise _damaged(shown, error) from None

    def _decoded(self, name: str) -> str:
        """Returns a name, decoded with the user's encoding if it was not valid UTF-8."""
        if self._encoding and not name.isprintable():
            with suppress(UnicodeError):
                return name.encode(errors="surrogateescape").decode(self._encoding)
        return name

    def _member(self, entry: _TarEntry, tar_offset: int) -> Member:
        """Returns where a file's bytes can be read, after spooling them if need be.

        `tar_offset` is where the file's tar starts in the outer one, or 0 for the outer one itself.
        """
        container, header = self._naming.container, entry.header
        if header.size > limits.MAX_IMAGE_BYTES and looks_like_image(entry.name):
            return Member.faulty(container, str(too_large(header.size)))
        if header.issparse():
            return Member.faulty(container, "it is a sparse file in its archive")
        start = tar_offset + header.offset_data
        if self._images_in and looks_like_image(entry.name):
            return Member.plain(self._images_in, start, header.size)
        if self._copy_to_spool is None:
            return Member.plain(container, start, header.size)
        try:
            return self._copy_to_spool(entry.open())
        except UsageError:
            raise
        except _DAMAGE_ERRORS as error:
            raise _damaged(self._naming.shown, error) from None


def _is_tar_name(name: str) -> bool:
    """Returns whether a member is named like a tar. `._x.tar` is only macOS's metadata of one."""
    return name.lower().endswith(".tar") and "/._" not in f"/{name}"


def _damaged(shown: str, error: Exception) -> UsageError:
    cause = printable(str(error.__cause__ or error))
    return UsageError(f"{shown} is cut short, damaged, or no tar ({cause}). Fetch it again.")
