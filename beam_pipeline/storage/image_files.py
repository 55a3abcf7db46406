"""Finds and reads the file that a source lists, on a disk, in a bucket or in an archive.

Label files often name an image with the wrong extension, with none, or in another Unicode form.
If the listed file is missing, and exactly one file differs from it only so, that one is read as
its *substitute*.
"""

import posixpath
import unicodedata
from collections.abc import Callable, Container, Sequence

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.messages import listed
from beam_pipeline.core.names import DICOM_EXTENSIONS, IMAGE_EXTENSIONS, looks_like_image
from beam_pipeline.core.ordered_map import ordered_map
from beam_pipeline.storage import paths, store_for
from beam_pipeline.storage.archives.fetching import Location, ReadResult, read_locations
from beam_pipeline.storage.archives.mounts import archive_of, input_store
from beam_pipeline.storage.base import FileInfo
from beam_pipeline.storage.local import quick_signature

_STORE_THREADS = 8
_EXTENSIONS = (*IMAGE_EXTENSIONS, *(extension.upper() for extension in IMAGE_EXTENSIONS))
_DICOM_EXTENSIONS = (*DICOM_EXTENSIONS, *(extension.upper() for extension in DICOM_EXTENSIONS))


def read_image_file(path: str) -> tuple[bytes, int]:
    """Returns the bytes and signature of the image listed as `path`, or raises Rejected."""
    _, data, signature = read_listed_file(path, may_substitute=True)
    return data, signature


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
            substitute = _find_substitute(path, _names_in)
            return substitute, *store.read_image(substitute)
    except FileNotFoundError:
        raise Rejected("file not found") from None


def read_files(files: Sequence[str]) -> list[bytes | Rejected]:
    """Reads a few files by their exact paths, with at most one pass over any container."""

    def bytes_of(file: tuple[str, ReadResult | None]) -> bytes | Rejected:
        path, result = file
        if result is None:  # it lies in no container
            try:
                result = read_listed_file(path, may_substitute=False)
            except Rejected as reason:
                return reason
        if isinstance(result, Rejected):
            return result
        _, data, _ = result
        return data

    from_containers = read_locations([locate(path, may_substitute=False) for path in files])
    threads = _STORE_THREADS if any(map(paths.scheme, files)) else 1
    return list(ordered_map(bytes_of, zip(files, from_containers, strict=True), threads))


def locate(path: str, may_substitute: bool) -> Location | None:
    """Finds a listed path among the mounted containers. Returns None if it lies in none."""
    archive = archive_of(path)
    if archive is None:
        return None
    substitute = None
    try:
        try:
            member = archive.member(path)
        except FileNotFoundError:
            if not may_substitute:
                raise
            substitute = _find_substitute(path, _names_in)
            member = archive.member(substitute)
        member.check()
    except FileNotFoundError:
        return Location(problem="file not found")
    except Rejected as reason:
        return Location(problem=str(reason))
    return Location(member, substitute)


def image_size(path: str) -> int | None:
    """Returns a listed image's size in bytes: None if it is missing, 0 if several could be it."""
    store = input_store(path)
    try:
        info = store.info(path) or store.info(_find_substitute(path, _names_in))
    except FileNotFoundError:
        return None
    except Rejected:
        return 0
    return info.size if info else None


class FileSignatures:
    """Looks up the signatures of many images, without reading them.

    In an object store, each folder costs one paged listing, and not a request for each image.
    """

    def __init__(self) -> None:
        self._listings: dict[str, dict[str, FileInfo]] = {}

    def of(self, path: str, by_md5: bool = False) -> int:
        """Returns the signature that `read_image_file` would give, or 0 if it would find no file.

        With `by_md5`, returns the signature that older receipts hold, where that is another.
        """
        try:
            info = self._info(path) or self._info(_find_substitute(path, self._names_in))
        except (FileNotFoundError, Rejected):
            return 0
        if info is None:
            return 0
        if by_md5 and info.md5_signature:
            return info.md5_signature
        return info.signature

    def of_all(self, files: Sequence[str | None], by_md5: bool = False) -> list[int]:
        """Returns what `of` does for each path, and 0 for None. It is faster on a local disk."""
        folders = {path.rpartition("/")[0] for path in files if path}
        if any(paths.scheme(folder) or archive_of(f"{folder}/") for folder in folders):
            return [self.of(path, by_md5) if path else 0 for path in files]
        return [(quick_signature(path) or self.of(path)) if path else 0 for path in files]

    def _info(self, path: str) -> FileInfo | None:
        if not _is_in_object_store(path):
            return input_store(path).info(path)
        folder, name = posixpath.split(path)
        return self._listing(folder).get(name)

    def _names_in(self, folder: str, prefix: str) -> Container[str]:
        """Does what the function `_names_in` does, from the cached listing of the whole folder."""
        return self._listing(folder) if _is_in_object_store(folder) else _UnlistedFolder(folder)

    def _listing(self, folder: str) -> dict[str, FileInfo]:
        if folder not in self._listings:
            self._listings[folder] = store_for(folder).infos(folder)
        return self._listings[folder]


def _is_in_object_store(path: str) -> bool:
    """Returns whether looking a path up costs a request. Within an archive, it never does."""
    return bool(paths.scheme(path)) and not archive_of(path)


class _UnlistedFolder:
    """The file names in a local or mounted folder, where testing a few is cheaper than listing."""

    def __init__(self, folder: str) -> None:
        self._folder = folder

    def __contains__(self, name: object) -> bool:
        path = posixpath.join(self._folder, str(name))
        return input_store(path).info(path) is not None


def _names_in(folder: str, prefix: str) -> Container[str]:
    """Returns the names of a folder's files, or at least of those that start with `prefix`."""
    if _is_in_object_store(folder):
        return store_for(folder).infos(folder, prefix)
    return _UnlistedFolder(folder)


def _find_substitute(path: str, names_in: Callable[[str, str], Container[str]]) -> str:
    """Returns the one file that differs from `path` only in its extension or its Unicode form.

    Raises:
        FileNotFoundError: If there is none.
        Rejected: If there are several.
    """
    with_plain_spaces = path.replace("\xa0", " ")
    normalized = [unicodedata.normalize(form, with_plain_spaces) for form in ("NFC", "NFD")]
    for spelling in dict.fromkeys((path, *normalized)):
        folder, name = posixpath.split(spelling)
        stem = posixpath.splitext(name)[0] if looks_like_image(name) else name
        existing = names_in(folder, stem)
        if spelling != path and name in existing:
            return spelling
        # A DICOM file often has an export beside it, and then that is meant.
        matches = _named(stem, _EXTENSIONS, existing) or _named(stem, _DICOM_EXTENSIONS, existing)
        if len(matches) > 1:
            raise Rejected(f"file not found, and it could be any of {listed(matches.values())}")
        if matches:
            (match,) = matches.values()
            return posixpath.join(folder, match)
    raise FileNotFoundError(path)


def _named(stem: str, extensions: Sequence[str], existing: Container[str]) -> dict[str, str]:
    """The keys are in lower case, since some file systems find one file as both .jpg and .JPG."""
    return {ending.lower(): stem + ending for ending in extensions if stem + ending in existing}
