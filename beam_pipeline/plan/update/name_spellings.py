"""Knows the ways in which one file's name can be written differently by two sources.

macOS decomposes the accents that other systems compose, and a table may list `ISIC_0000000` for
the file `ISIC_0000000.jpg`.
"""

import re
import unicodedata

from beam_pipeline.core.names import IMAGE_EXTENSIONS, looks_like_image

_EXTENSIONS = (*IMAGE_EXTENSIONS, *(extension.upper() for extension in IMAGE_EXTENSIONS))
_NAME_BY_PLACE = re.compile(r"(?P<series>[^/]*?)\d+-of-\d+[^/]*-\d+\.\w+")


def spellings(name: str) -> list[str]:
    """Returns a name, and then the others under which a source or a dataset may have its file.

    Those are its Unicode forms, each without its image extension, or with any if it has none. One
    extension is never exchanged for another, since `a.jpg` and `a.png` are two files.
    """
    forms = unicode_forms(name)
    if looks_like_image(name):
        return forms + [stem for stem in map(without_extension, forms) if stem not in forms]
    return forms + [form + extension for form in forms for extension in _EXTENSIONS]


def unicode_forms(name: str) -> list[str]:
    """Returns a name, and then its composed and decomposed forms where they differ from it."""
    if name.isascii():
        return [name]
    normalized = [unicodedata.normalize(form, name) for form in ("NFC", "NFD")]
    return list(dict.fromkeys([name, *normalized]))


def without_extension(name: str) -> str:
    """Returns a name without its image extension, unless what is left would still have one."""
    stem = name.rpartition(".")[0]
    return stem if looks_like_image(name) and stem and not looks_like_image(stem) else name


def series_of(name: str) -> str | None:
    """Returns `train-` for `train-00001-of-00004-17.jpg`, and None for a name of another form.

    An image of a Parquet or TFRecord file that has no name of its own is named so, by its place.
    """
    match = _NAME_BY_PLACE.fullmatch(name) if "-of-" in name else None
    return match["series"] if match else None


def common_spelling(name: str) -> str:
    """Returns what all names that may mean one image have in common."""
    series = series_of(name)
    stem = without_extension(name) if series is None else f"{series}*-of-*"
    return unicodedata.normalize("NFC", stem)
