"""Finds the file that a listed name means."""

import posixpath
import unicodedata
from collections.abc import Callable, Container, Sequence

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.messages import listed
from beam_pipeline.core.names import IMAGE_EXTENSIONS, looks_like_image
from beam_pipeline.core.parallel import ordered_map
from beam_pipeline.storage import paths, store_for
from beam_pipeline.storage.archives.fetching import Location, ReadResult, read_locations
from beam_pipeline.storage.archives.mounts import archive_of, input_store
from beam_pipeline.storage.base import FileInfo

_STORE_THREADS = 8
_ENDINGS = (*IMAGE_EXTENSIONS, *(extension.upper() for extension in IMAGE_EXTENSIONS))


def read_image_file(path: str) -> tuple[bytes, int]:
    """Returns the bytes and signature of the image listed as `path`, or raises Rejected."""
    return read_listed_file(path, may_substitute=True)[1:]


def read_listed_file(path: str, may_substitute: bool) -> tuple[str, bytes, int]:
    """Returns the path that was read, its bytes and their signature, or raises Rejected.

    With `may_substitute`, a missing file may be found under another extension or Unicode form.
    """
    store = input_store(path)
    try:
        try:
            return path, *store.read_image(path)
        except FileNotFoundError:
            if not may_substitute:
                raise
            substitute = _substitute(path, _neighbours)
            return substitute, *store.read_image(substitute)
    except FileNotFoundError:
        raise Rejected("file not found") from None


def read_files(files: Sequence[str]) -> list[bytes | Rejected]:
    """Reads a few files by their exact paths, with at most one pass over any container."""

    def read(path: str, result: ReadResult | None) -> bytes | Rejected:
        try:
            result = result or read_listed_file(path, may_substitute=False)
        except Rejected as reason:
            return reason
        return result if isinstance(result, Rejected) else result[1]

    results = read_locations([locate(path, may_substitute=False) for path in files])
    threads = _STORE_THREADS if any(map(paths.scheme, files)) else 1
    return list(ordered_map(lambda pair: read(*pair), zip(files, results, strict=True), threads))


def locate(path: str, may_substitute: bool) -> Location | None:
    """Finds a listed path among the mounted containers. Returns None if it lies in none."""
    if (archive := archive_of(path)) is None:
        return None
    substitute = None
    try:
        try:
            member = archive.member(path)
        except FileNotFoundError:
            if not may_substitute:
                raise
            substitute = _substitute(path, _neighbours)
            member = archive.member(substitute)
        member.check()
    except FileNotFoundError:
        return Location(problem="file not found")
    except Rejected as reason:
        return Location(problem=str(reason))
    return Location(member, substitute)


def _is_listed_remotely(path: str) -> bool:
    return bool(paths.scheme(path)) and not archive_of(path)


def image_size(path: str) -> int | None:
    """In bytes. None if the file is missing, and 0 if several could be it."""
    store = input_store(path)
    try:
        info = store.info(path) or store.info(_substitute(path, _neighbours))
    except (FileNotFoundError, Rejected) as error:
        return 0 if isinstance(error, Rejected) else None
    return info.size if info else None


class FileSignatures:
    """The signatures of many images. On an object store, each folder costs one paged listing."""

    def __init__(self) -> None:
        self._listings: dict[str, dict[str, FileInfo]] = {}

    def of(self, path: str, by_md5: bool = False) -> int:
        """The signature that `read_image_file` would give, or 0. Older receipts went `by_md5`."""
        try:
            info = self._info(path) or self._info(_substitute(path, self._neighbours))
        except (FileNotFoundError, Rejected):
            return 0
        return ((by_md5 and info.md5_signature) or info.signature) if info else 0

    def _info(self, path: str) -> FileInfo | None:
        if not _is_listed_remotely(path):
            return input_store(path).info(path)
        folder, name = posixpath.split(path)
        return self._listing(folder).get(name)

    def _neighbours(self, folder: str, stem: str) -> Container[str]:
        return self._listing(folder) if _is_listed_remotely(folder) else _LocalNames(folder)

    def _listing(self, folder: str) -> dict[str, FileInfo]:
        if folder not in self._listings:
            self._listings[folder] = store_for(folder).infos(folder)
        return self._listings[folder]


class _LocalNames:
    def __init__(self, folder: str) -> None:
        self._folder = folder

    def __contains__(self, name: object) -> bool:
        path = posixpath.join(self._folder, str(name))
        return input_store(path).info(path) is not None


def _neighbours(folder: str, stem: str) -> Container[str]:
    is_remote = _is_listed_remotely(folder)
    return store_for(folder).infos(folder, stem) if is_remote else _LocalNames(folder)


def _substitute(path: str, neighbours: Callable[[str, str], Container[str]]) -> str:
    """The one file that differs from `path` only in its extension or its Unicode form."""
    normal = [unicodedata.normalize(form, path.replace("\xa0", " ")) for form in ("NFC", "NFD")]
    for form in dict.fromkeys((path, *normal)):
        folder, name = posixpath.split(form)
        stem = posixpath.splitext(name)[0] if looks_like_image(name) else name
        present = neighbours(folder, stem)
        if form != path and name in present:
            return form
        # Keyed by lower case, since some file systems find one file under both spellings.
        found = {end.lower(): stem + end for end in _ENDINGS if stem + end in present}
        if len(found) > 1:
            raise Rejected(f"file not found, and it could be any of {listed(found.values())}")
        if found:
            return posixpath.join(folder, *found.values())
    raise FileNotFoundError(path)
