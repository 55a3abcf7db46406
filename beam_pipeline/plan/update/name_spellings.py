"""Knows the ways in which one file's name can be written differently by two sources.

macOS decomposes the accents that other systems compose, and a table may list `ISIC_0000000` for
the file `ISIC_0000000.jpg`.
"""

import unicodedata

from beam_pipeline.core.names import IMAGE_EXTENSIONS, looks_like_image

_EXTENSIONS = (*IMAGE_EXTENSIONS, *(extension.upper() for extension in IMAGE_EXTENSIONS))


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
