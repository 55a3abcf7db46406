"""The list of the formats that are built in. To add a format, add its line to `KNOWN_FORMATS`.

This module imports no format, so that checking options and printing `--help` stay quick.
"""

from enum import Enum, auto
from typing import NamedTuple


class FileKind(Enum):
    """What kind of file a format reads, if SOURCE is a file. Detection tries them in this order."""

    # Anything that is not opened as a text file: binary files, and XML, which declares its own
    # encoding. These formats are asked before a file can be refused for being no label file.
    BYTES = auto()
    # One tool's JSON or JSON Lines, which the format recognizes by its keys.
    JSON = auto()
    # Whatever JSON Lines, and then whatever JSON, none of those formats has recognized.
    ANY_JSON_LINES = auto()
    ANY_JSON = auto()
    # A list, a table or a workbook. This is also for a format that reads only folders.
    TEXT = auto()


class Stage(Enum):
    """When a format is asked about a folder or a text file. The costly questions come later."""

    # It looks at a few well-known names, or at the first lines of a file.
    QUICK = auto()
    # It walks the whole folder for annotations, so it is asked only if no quick format is sure,
    # and not if the user wants the images without labels.
    ANNOTATIONS = auto()
    # It walks the whole folder for files that pack many images. It is asked along with those.
    PACKED = auto()
    # It walks the whole folder for an annotation tool's own export. It is asked only if none of
    # the above is sure, since such a file is often kept beside the dataset that was made from it.
    EXPORTS = auto()
    # It is asked only if no other format is sure.
    LAST = auto()


class KnownFormat(NamedTuple):
    """All that is known about a format before its module is imported."""

    name: str  # the value of --format, or "" for a module that only detection can choose
    module: str  # below `sources.formats`; `sources.format.Format` says what it must define
    stage: Stage = Stage.QUICK
    file_kind: FileKind = FileKind.TEXT


# `--help` lists the names in this order. Within a stage, formats are also asked in this order.
KNOWN_FORMATS = (
    KnownFormat("folders", "class_folders"),
    KnownFormat("csv", "table.source"),
    KnownFormat("list", "table.source"),
    KnownFormat("celeba", "celeba"),
    KnownFormat("mtcnn", "mtcnn"),
    KnownFormat("wider", "wider"),
    KnownFormat("coco", "coco.source", Stage.QUICK, FileKind.ANY_JSON),
    KnownFormat("", "coco.single_file", Stage.ANNOTATIONS),
    KnownFormat("box-csv", "box_table"),
    KnownFormat("box-list", "mtcnn_box_list"),
    KnownFormat("", "keras_box_list"),
    KnownFormat("voc", "voc.source", Stage.ANNOTATIONS),
    KnownFormat("yolo", "yolo.source", Stage.ANNOTATIONS),
    KnownFormat("labelme", "labelme.source", Stage.ANNOTATIONS),
    KnownFormat("cvat", "cvat.source", Stage.EXPORTS, FileKind.BYTES),
    KnownFormat("label-studio", "label_studio.source", Stage.EXPORTS, FileKind.JSON),
    KnownFormat("", "split_tables", Stage.ANNOTATIONS),
    KnownFormat("", "caption_files", Stage.ANNOTATIONS),
    KnownFormat("", "flickr_captions", Stage.ANNOTATIONS),
    KnownFormat("", "run_length_folder", Stage.ANNOTATIONS),
    KnownFormat("jsonl", "jsonl", Stage.QUICK, FileKind.ANY_JSON_LINES),
    KnownFormat("imagefolder", "imagefolder", Stage.ANNOTATIONS),
    KnownFormat("masks", "mask_folders", Stage.ANNOTATIONS),
    KnownFormat("parquet", "parquet.source", Stage.PACKED, FileKind.BYTES),
    KnownFormat("webdataset", "webdataset.source", Stage.PACKED, FileKind.BYTES),
    KnownFormat("tfrecord", "tfrecord.source", Stage.PACKED, FileKind.BYTES),
    KnownFormat("extracted", "extracted", Stage.QUICK, FileKind.BYTES),
    KnownFormat("", "unsupported", Stage.LAST),  # refuses by name what cannot be read
)

FORMATS_BY_NAME = {known.name: known for known in KNOWN_FORMATS if known.name}
