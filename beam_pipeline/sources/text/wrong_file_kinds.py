"""Says what a file is, when it was given as a text file of labels but is something else.

This only words a refusal. SOURCE gets here after every format that reads bytes has declined it,
so a new format needs no change in this module.
"""

from beam_pipeline.images.formats import image_format
from beam_pipeline.records.framing import find_compression

HEAD_BYTES = 4096
EMPTY = "empty"  # the description of a file with nothing but white space

_SIGNATURES = (
    (b"\x1f\x8b", "compressed with gzip. Unpack it, or if it is a tar, end its name in .tar.gz"),
    (b"7z\xbc\xaf", "a 7-Zip archive. Unpack it first"),
    (b"%PDF", "a PDF, not a label file"),
    (b"PAR1", "a Parquet file, which only SOURCE can be. Export it as CSV"),
    (b"{\\rtf", "rich text. Save it as plain text"),
    (b"version https://git-lfs", "a Git LFS pointer. Run `git lfs pull`"),
)


def describe_wrong_kind(head: bytes, encoding: str) -> str | None:
    """Returns the end of the sentence "FILE is ...", or None if the file may hold labels as text.

    Args:
        head: The file's first `HEAD_BYTES` bytes.
        encoding: The encoding in which it would be read.
    """
    text = head.decode(encoding, "replace").lstrip("\ufeff")
    if description := _describe_by_signature(head) or _describe_markup(text.lstrip().lower()):
        return description
    if "\0" in text:
        return "not a text file"
    if not text.strip() and len(head) < HEAD_BYTES:
        return EMPTY
    return None


def _describe_by_signature(head: bytes) -> str | None:
    if head.startswith(b"PK\x03\x04"):
        return "a zip. To read it as a folder, end its name in .zip"
    if image_format(head):
        return "an image. SOURCE is a label file, or a folder of images"
    if head and find_compression(head):
        return "a TFRecord file, not a label file"
    if head[257:262] == b"ustar":
        return "a tar. To read it as a folder, end its name in .tar"
    for signature, description in _SIGNATURES:
        if head.startswith(signature):
            return description
    return None


def _describe_markup(text: str) -> str | None:
    if not text.startswith("<"):
        return None
    if any(tag in text for tag in ("<html", "<!doctype", "<table")):
        return "a web page, not a label file. Its download may have failed: fetch it again"
    if "<annotations>" in text:
        return "CVAT's XML, not a table. It can only be SOURCE, with --format cvat"
    if "<annotation" in text:
        return "one image's XML. For Pascal VOC, give the dataset's folder as SOURCE"
    if text.startswith("<?xml"):
        return "XML, which cannot be read. Export the labels as CSV or as COCO JSON"
    return None
