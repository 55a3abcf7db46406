"""Lists a zip, from its central directory."""

import stat
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO

from beam_pipeline.core.errors import Rejected, UsageError
from beam_pipeline.core.messages import log, printable, quoted
from beam_pipeline.storage.archives.member import ZIP_HEADER, Member
from beam_pipeline.storage.archives.naming import MemberNames

_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
_ENCRYPTED, _UTF8 = 0x1, 0x800  # flags
_UNIX = 3
_FIELD_HEADER = struct.Struct("<HH")  # an extra field's id and size
_UNICODE_PATH = 0x7075  # the id of Info-ZIP's field that has a member's name in UTF-8
_LONGEST_HEADER = ZIP_HEADER.size + 2 * 0xFFFF


def zip_members(
    file: BinaryIO, naming: MemberNames, encoding: str | None
) -> Iterator[tuple[str, Member]]:
    """Yields each file's name and member. `encoding` is that of names which are not UTF-8."""
    try:
        archive = zipfile.ZipFile(file)
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError) as error:
        raise UsageError(
            f"{naming.shown} is cut short, damaged, or one piece of a split zip "
            f"({printable(str(error))}). Fetch it again."
        ) from None
    infos, end = archive.filelist, archive.start_dir
    guessed_name = None  # the first whose encoding is only the format's default
    archive.NameToInfo.clear()
    infos.sort(key=lambda info: -info.header_offset)
    while infos:  # each is freed as it is passed
        info = infos.pop()
        name, is_sure = _name_of(info, encoding)
        if not is_sure and guessed_name is None:
            guessed_name = name
        name = name.partition("\0")[0].replace("\\", "/")
        if name.endswith("/") or not (inside := naming.safe_name(name)):
            continue
        start, packed = info.header_offset, info.compress_size
        after = min(infos[-1].header_offset if infos else end, start + _LONGEST_HEADER + packed)
        _check(info, naming.shown, fits=0 <= start <= after <= end and info.file_size < 2**62)
        member = Member(
            naming.container, start, after, info.file_size, info.compress_type, packed, info.CRC
        )
        if info.create_system == _UNIX and stat.S_ISLNK(info.external_attr >> 16):
            try:
                naming.symbolic_link(inside, member.read().decode(errors="surrogateescape"))
                continue
            except Rejected as reason:
                member = Member.faulty(naming.container, str(reason))
        yield inside, member
    if guessed_name:
        log.warning(
            f"{naming.shown} has names that are not UTF-8, and they are read as cp437, as "
            f"in {quoted(guessed_name)}. If that is wrong, give --text-encoding, such as cp932 "
            "or cp866."
        )


def _check(info: zipfile.ZipInfo, shown: str, fits: bool) -> None:
    if info.flag_bits & _ENCRYPTED:
        raise UsageError(f"{shown} is encrypted. Unpack it with its password, and give the folder.")
    if info.compress_type not in _METHODS:
        method = zipfile.compressor_names.get(info.compress_type, info.compress_type)  # type: ignore[attr-defined]
        raise UsageError(f"{shown} is packed by the method {quoted(method)}. Unpack it first.")
    if not fits or info.compress_size >= 2**62:
        raise UsageError(f"{shown} is damaged: {quoted(info.filename)} lies outside it.")


def _name_of(info: zipfile.ZipInfo, encoding: str | None) -> tuple[str, bool]:
    """Returns a member's name, and whether its encoding is known.

    It starts from `orig_filename`, since `filename` depends on the version of Python.
    """
    name, is_utf8 = info.orig_filename, bool(info.flag_bits & _UTF8)
    if name.isascii() and not info.extra:
        return name, True
    raw = name.encode("utf-8" if is_utf8 else "cp437")
    if unicode_path := _unicode_path(info.extra, raw):
        return unicode_path, True
    if is_utf8:
        return name, True
    # Many tools write UTF-8 without setting its flag.
    for one in filter(None, ("utf-8", encoding)):
        with suppress(UnicodeError):
            return raw.decode(one), True
    if info.create_system == _UNIX:  # the bytes of the name on its disk
        return raw.decode(errors="surrogateescape"), True
    return name, False


def _unicode_path(extra: bytes, raw_name: bytes) -> str | None:
    """Returns the name in a member's Unicode path field, if it has a valid one.

    The field starts with its version and the CRC of the plain name. Another CRC means that a tool
    renamed the member and left the field as it was.
    """
    start = 0
    while start + _FIELD_HEADER.size <= len(extra):
        field_id, size = _FIELD_HEADER.unpack_from(extra, start)
        start += _FIELD_HEADER.size
        if field_id == _UNICODE_PATH:
            field, head = extra[start : start + size], struct.pack("<BI", 1, zlib.crc32(raw_name))
            if field.startswith(head):
                with suppress(UnicodeError):
                    return field.removeprefix(head).decode()
        start += size
    return None
