"""Lists the members of a tar, by one pass over its headers.

The members of a plain tar are byte ranges of it. Those of a compressed tar are ranges of its
decompressed stream, which can be read only in order. `early_copies.py` says which of them are
copied to the spool during the pass.
"""

import io
import lzma
import tarfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import IO, Any, NamedTuple, Self

from beam_pipeline.core import limits
from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import log, printable, size_text
from beam_pipeline.core.names import looks_like_image
from beam_pipeline.storage.archives import tar_padding
from beam_pipeline.storage.archives.early_copies import CopyBudget, is_needed_from_nested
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
        # A tar ends in blocks of zeros, and the file may stop only after one of those. They are
        # counted on `tar`, since nothing else lasts from header to header.
        zero_blocks = getattr(tar, "zero_blocks", 0)
        try:
            return super().fromtarfile(tar)
        except tarfile.HeaderError as error:
            if str(error) == "end of file header":
                tar.zero_blocks = zero_blocks + 1
                if zero_blocks < tar_padding.MOST_ZERO_BLOCKS:
                    raise
                raise _Zeros(tar.offset - zero_blocks * tar_padding.BLOCK) from None
            if zero_blocks and str(error) in ("empty header", "truncated header"):
                raise
            raise tarfile.ReadError(f"no valid header at byte {tar.offset:,}") from None


class _Zeros(Exception):
    """A tar has zeros in place of data."""

    def __init__(self, position: int) -> None:
        super().__init__(position)
        self.position = position  # of a byte among them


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
        stream: The tar's decompressed stream, from which members that are not copied are read
            later. A tar within another archive has none.
    """

    def __init__(
        self,
        naming: MemberNames,
        encoding: str | None,
        copy_to_spool: CopyToSpool | None = None,
        stream: Container | None = None,
    ) -> None:
        self._naming = naming
        self._encoding = encoding
        self._copy_to_spool = copy_to_spool
        self._stream = stream
        self._budget = CopyBudget(0)

    def members(self, file: IO[bytes], compression: str) -> Iterator[tuple[str, Member]]:
        """Yields the name and the location of each file in the tar.

        If it holds tars and no images, as ImageNet's does, each inner tar becomes a folder. That is
        known only at its end, so the inner tars' members are held back until then.
        """
        if self._stream:
            self._budget = CopyBudget(file.seek(0, io.SEEK_END))
            file.seek(0)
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
            fault = "it is an archive within an archive of images"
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
                for header in self._headers(tar, shown):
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
        except _Zeros as zeros:
            raise UsageError(
                f"{shown} has zeros in place of its members at byte {zeros.position:,}, as after "
                "a stopped download. Fetch it again. If you know that it is complete, unpack it, "
                "and give the folder."
            ) from None
        except _DAMAGE_ERRORS as error:
            raise _damaged(shown, error) from None

    def _headers(self, tar: Any, shown: str) -> Iterator[tarfile.TarInfo]:
        """Yields a tar's headers. Raises _Zeros if the zeros among them are more than padding."""
        previous: tarfile.TarInfo | None = None
        start = end = 0  # of the members so far; concatenated tars each have their own start
        while True:
            header = tar.next()
            tar.members.clear()  # `tarfile` would keep every header in memory
            zero_blocks, tar.zero_blocks = getattr(tar, "zero_blocks", 0), 0
            if zero_blocks:
                blocks = (end - start) // tar_padding.BLOCK + zero_blocks
                is_padding = tar_padding.is_padding(zero_blocks, blocks, ends_file=header is None)
                if not is_padding or (previous and self._has_lost_its_end(tar, previous)):
                    raise _Zeros(end)
                if tar_padding.may_hide_members(zero_blocks, blocks):
                    log.warning(
                        f"{shown} has {size_text(zero_blocks * tar_padding.BLOCK)} of zeros at "
                        f"byte {end:,}, which are read as padding. A stopped download can look "
                        "the same, so check the number of rows."
                    )
                start = end + zero_blocks * tar_padding.BLOCK
            if header is None:
                return
            previous, end = header, tar.offset
            yield header

    def _has_lost_its_end(self, tar: Any, header: tarfile.TarInfo) -> bool:
        """Returns whether the zeros that follow a member begin within it."""
        tail = tar_padding.TAIL_OF_ZEROS
        # Looking back into a compressed tar would cost a pass, and it has a checksum of its own.
        if self._copy_to_spool or not header.isreg() or not tar_padding.has_known_end(header.name):
            return False
        if not len(tail) <= header.size <= limits.MAX_IMAGE_BYTES:
            return False
        with tar.extractfile(header) as file:
            file.seek(-len(tail), io.SEEK_END)
            if file.read() != tail:
                return False
            file.seek(0)
            return tar_padding.is_incomplete(header.name, file.read())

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
        if self._copy_to_spool is None:
            return Member.plain(container, start, header.size)
        if self._stream and not self._budget.admits(entry.name, header.size):
            return Member.plain(self._stream, start, header.size)
        if not self._stream and not is_needed_from_nested(entry.name, header.size):
            fault = "it is a large file in an archive within an archive, so unpack the outer one"
            return Member.faulty(container, fault)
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
