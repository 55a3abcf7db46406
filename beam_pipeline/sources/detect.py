"""Tells the kind of a source from its content, and opens it."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import islice

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import printable
from beam_pipeline.core.options import PathLike
from beam_pipeline.fields.rows import Source
from beam_pipeline.sources import celeba, coco, mtcnn, wider
from beam_pipeline.sources.box_table import BoxTableSource, is_box_table
from beam_pipeline.sources.encodings import choose_code_page
from beam_pipeline.sources.folders import FolderSource
from beam_pipeline.sources.grid import read_grid
from beam_pipeline.sources.joins import JoinedSource
from beam_pipeline.sources.options import LabelOptions
from beam_pipeline.sources.roots import find_images
from beam_pipeline.sources.table import TableSource
from beam_pipeline.sources.text import TextFile, first_text
from beam_pipeline.storage import paths, store_for

_TABLE_OPTIONS = ("attributes", "image_column", "label_column", "label_type")


@dataclass(frozen=True)
class Context:
    """What the rest of the command says about its source."""

    output: str | None = None  # never read as input
    layout: str | None = None
    wants_splits: bool = True


def open_source(source: PathLike | Source, options: LabelOptions, context: Context) -> Source:
    if isinstance(source, str | os.PathLike):
        path = paths.absolute(source)
        if store_for(path).is_folder(path):
            opened, options = _open_folder(path, options, context)
        else:
            opened, options = _open_file(path, options, context)
    elif isinstance(source, Source):
        opened = source
    else:
        raise UsageError(f"The source must be a path, or have info() and rows(); not {source!r}.")
    if not isinstance(opened, TableSource):
        allowed = ("image_column", "label_column") if isinstance(opened, BoxTableSource) else ()
        for name in _TABLE_OPTIONS:
            if getattr(options, name) not in (None, "class") and name not in allowed:
                raise UsageError(
                    f"--{name.replace('_', '-')} is for tables and lists, but the source is "
                    f"{opened.info().description}."
                )
    if options.partition or options.identity or options.landmarks or options.boxes:
        return JoinedSource(opened, options, _text_opener(options))
    return opened


def _text_opener(options: LabelOptions) -> Callable[[str], TextFile]:
    return lambda path: first_text(path, options.text_encoding)


def _open_file(path: str, options: LabelOptions, context: Context) -> tuple[Source, LabelOptions]:
    file = first_text(path, options.text_encoding)
    if options.format == "folders":
        raise UsageError(f"--format folders needs a folder, but {file.name} is a file.")
    if options.format == "coco" or (options.format is None and coco.is_json(file)):
        return coco.CocoSource([coco.Part(file)]), options

    def build(encoding: str) -> Source:
        return _text_source(replace(file, encoding=encoding), options, context)

    page = None if options.text_encoding else choose_code_page(file, build, options.images)
    return build(page or file.encoding), replace(
        options, text_encoding=options.text_encoding or page
    )


def _text_source(file: TextFile, options: LabelOptions, context: Context) -> Source:
    kind = options.format
    told = any(getattr(options, name) for name in (*_TABLE_OPTIONS, "classes"))
    if kind == "wider" or (kind is None and wider.is_wider(file)):
        return wider.WiderSource([wider.Part(file)])
    if kind == "mtcnn" or (
        not kind and not told and mtcnn.is_mtcnn(file, context.layout == "mtcnn")
    ):
        return mtcnn.MtcnnSource([file])
    delimited = {"csv": True, "box-csv": True, "list": False}.get(kind or "")
    known = [name for name in (options.image_column,) if name and not name.isdecimal()]
    grid = read_grid(file, delimited, known)
    if kind == "box-csv" or (kind is None and is_box_table(grid) and not options.attributes):
        return BoxTableSource(grid, options)
    return TableSource(grid, options)


def _open_folder(top: str, options: LabelOptions, context: Context) -> tuple[Source, LabelOptions]:
    def wanted(kind: str) -> bool:
        return options.format in (None, kind)

    open_text = _text_opener(options)
    if wanted("celeba") and (attributes := celeba.find_list(top, "list_attr_celeba")):
        table, options = _open_file(attributes, options, context)
        names = [row.filename for row in islice(table.rows(), 100)]
        images = find_images(options.images, table.info().images, names)
        aligned = celeba.is_aligned(images, names)
        options = replace(options, images=images)
        return table, celeba.with_tree_lists(top, options, aligned, context.wants_splits)
    folders, files = store_for(top).children(top)
    if wanted("wider") and (wider_parts := wider.tree_parts(top, open_text)):
        return wider.WiderSource(wider_parts, top), options
    if wanted("coco") and (coco_parts := coco.tree_parts(top, folders, open_text)):
        return coco.CocoSource(coco_parts, top), options
    if wanted("mtcnn"):
        found = (paths.join(top, name) for name in mtcnn.list_names(files))
        lists = [open_text(p) for p in found if (info := store_for(p).info(p)) and info.size]
        if lists and (options.format or any(mtcnn.is_mtcnn(file, True) for file in lists)):
            return mtcnn.MtcnnSource(lists), options
    name = printable(paths.shown(top))
    if not wanted("folders"):
        raise UsageError(
            f"{name} is a folder without the usual files of --format {options.format}. "
            "Give the label file itself."
        )
    if options.images is not None:
        raise UsageError(f"--images is for label files, but {name} is a folder of images.")
    return FolderSource(top, context.output), options
