"""Lists a tar by its headers. One that cannot be read by range is spooled meanwhile."""

import lzma
import tarfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import IO, Any, Self

from beam_pipeline.core import limits
from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import printable
from beam_pipeline.core.names import looks_like_image
from beam_pipeline.storage.archives.member import Member
from beam_pipeline.storage.archives.naming import Naming
from beam_pipeline.storage.archives.ranges import Container
from beam_pipeline.storage.base import too_large

CopyToSpool = Callable[[IO[bytes]], Member]

COMPRESSIONS = {
    b"\x1f\x8b": "gz",
    **{b"BZh%d1AY" % level: "bz2" for level in range(1, 10)},
    b"\xfd7zXZ\0": "xz",
}
_FAULTS = (tarfile.TarError, EOFError, OSError, zlib.error, lzma.LZMAError, ValueError)


class _Header(tarfile.TarInfo):
    """`tarfile` takes a cut or damaged header for the archive's end."""

    @classmethod
    def fromtarfile(cls, tar: Any) -> Self:
        after_end, tar.is_at_end = getattr(tar, "is_at_end", False), False
        try:
            return super().fromtarfile(tar)
        except tarfile.HeaderError as error:
            tar.is_at_end = str(error) == "end of file header"
            if tar.is_at_end or (after_end and str(error) in ("empty header", "truncated header")):
                raise
            raise tarfile.ReadError(f"no sound header at byte {tar.offset:,}") from None


class TarListing:
    """Lists the members of one tar."""

    def __init__(
        self,
        naming: Naming,
        encoding: str | None,
        copy_to_spool: CopyToSpool | None = None,
        images_in: Container | None = None,
    ) -> None:
        """Without `copy_to_spool`, the members are ranges of the tar itself.

        With `images_in`, images are not copied, but are ranges of that decompressed stream.
        """
        self._naming, self._encoding = naming, encoding
        self._copy_to_spool, self._images_in = copy_to_spool, images_in

    def members(self, file: IO[bytes], compression: str) -> Iterator[tuple[str, Member]]:
        """If it holds tars and no images, as ImageNet's does, each of those is a folder."""
        inner: list[tuple[str, Member]] = []
        tars, has_pictures = list[str](), False
        for name, info, tar in self._files(file, compression, self._naming.shown, ""):
            if has_pictures := has_pictures or looks_like_image(name):
                inner.clear()
            if has_pictures or not name.lower().endswith(".tar") or "/._" in f"/{name}":
                yield name, self._member(name, info, tar, 0)
                continue
            tars.append(name)
            shown = f"{self._naming.shown}/{printable(name)}"
            for found in self._files(tar.extractfile(info), "", shown, f"{name[:-4]}/"):
                inner.append((found[0], self._member(*found, info.offset_data)))
        fault = "it is an archive within an archive of pictures"
        yield from inner or ((name, Member.faulty(self._naming.container, fault)) for name in tars)

    def _files(
        self, file: Any, compression: str, shown: str, prefix: str
    ) -> Iterator[tuple[str, tarfile.TarInfo, Any]]:
        try:
            mode: Any = f"r:{compression}"
            # Reading past the end's mark finds tars that were glued on, and checks gzip's CRC.
            with tarfile.open(
                fileobj=file, mode=mode, tarinfo=_Header, ignore_zeros=True, encoding="utf-8"
            ) as tar:
                while info := tar.next():
                    tar.members.clear()  # type: ignore[attr-defined]
                    if info.isdir() or not (name := self._naming.inside(self._decoded(info.name))):
                        continue
                    if info.issym():
                        self._naming.symbolic_link(prefix + name, self._decoded(info.linkname))
                    elif info.islnk():
                        target = self._decoded(info.linkname).lstrip("/")
                        self._naming.link(prefix + name, prefix + target)
                    elif info.isreg():
                        yield prefix + name, info, tar
        except UsageError:
            raise
        except _FAULTS as error:
            raise _damaged(shown, error) from None

    def _decoded(self, name: str) -> str:
        if self._encoding and not name.isprintable():
            with suppress(UnicodeError):
                return name.encode(errors="surrogateescape").decode(self._encoding)
        return name

    def _member(self, name: str, info: tarfile.TarInfo, tar: Any, base: int) -> Member:
        container = self._naming.container
        if info.size > limits.MAX_IMAGE_BYTES and looks_like_image(name):
            return Member.faulty(container, str(too_large(info.size)))
        if info.issparse():
            return Member.faulty(container, "it is a sparse file in its archive")
        if self._images_in and looks_like_image(name):
            return Member.plain(self._images_in, base + info.offset_data, info.size)
        if self._copy_to_spool is None:
            return Member.plain(container, base + info.offset_data, info.size)
        try:
            return self._copy_to_spool(tar.extractfile(info))
        except UsageError:
            raise
        except _FAULTS as error:
            raise _damaged(self._naming.shown, error) from None


def _damaged(shown: str, error: Exception) -> UsageError:
    cause = printable(str(error.__cause__ or error))
    return UsageError(f"{shown} is cut short, damaged, or no tar ({cause}). Fetch it again.")
