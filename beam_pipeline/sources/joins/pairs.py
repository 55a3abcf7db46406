"""Applies --pair, which gives each row further images: from a folder by name, or from a column."""

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice, takewhile
from typing import NamedTuple

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.flags import as_flags
from beam_pipeline.core.messages import captured_log, listed, printable, quoted
from beam_pipeline.fields.pairs import Pair
from beam_pipeline.fields.rows import Annotations, Row, Source, SourceInfo
from beam_pipeline.sources.detect.file_tree import folder_of, stem_of
from beam_pipeline.sources.detect.pairing import pair_up, unpaired, warn_left_out
from beam_pipeline.sources.joins.companion_folder import CompanionFolder
from beam_pipeline.sources.joins.listed_images import SAMPLED_IMAGES, find_listed_images
from beam_pipeline.sources.options import ALL, LabelOptions
from beam_pipeline.sources.text.cells import path_text
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import input_store

_TRIED_CELLS = 12


def with_pair_columns(options: LabelOptions) -> LabelOptions:
    """Returns options under which a table delivers the columns that --pair names."""
    kept = list(options.keep_columns or ())
    wanted = [name for name, folder in options.pairs.items() if not folder and name not in kept]
    return replace(options, keep_columns=kept + wanted) if wanted and kept != [ALL] else options


class _Partners(NamedTuple):
    """Where the images of one --pair are."""

    field: Pair
    by_image: Mapping[str, Sequence[str]] | None  # None if a column names them
    summary: str


class PairedSource:
    """Wraps a source, and gives each of its rows the paths of its paired images."""

    def __init__(self, base: Source, options: LabelOptions) -> None:
        self._base, self._options = base, options
        self._columns = [name for name, folder in options.pairs.items() if not folder]
        # Only a folder's files must be compared with the names of all the images.
        most_rows = None if any(options.pairs.values()) else SAMPLED_IMAGES
        images, self._image_folder = find_listed_images(base, options, most_rows=most_rows)
        self._partners = [
            self._in_folder(name, folder, images) if folder else self._in_column(name)
            for name, folder in options.pairs.items()
        ]

    def _in_folder(self, name: str, option: str, images: Collection[str]) -> _Partners:
        folder = CompanionFolder.of(option)
        own_paths = {posixpath.normpath(paths.join(self._image_folder, image)) for image in images}
        files = [
            file
            for file in folder.list_files(f"--pair {name}", bool(self._options.takes_any_file))
            if posixpath.normpath(f"{folder.path}/{file}") not in own_paths
        ]
        by_pairing_name = {folder.pairing_name(file): file for file in files}
        found = pair_up(images, by_pairing_name, are_masks=True) or _by_shared_start(
            images, by_pairing_name
        )
        pairs = {image: [by_pairing_name[one] for one in names] for image, names in found.items()}
        if not pairs:
            raise UsageError(
                f"--pair {printable(name)}: no file can be paired with one image by its name. "
                f"There are {listed(images, 2)}, and {listed(files, 2) or 'no others'}. Mark the "
                f"part that they share, as in --pair '{printable(name)}=DIR/*_x4.png', or list "
                "the pairs in a table, and give --pair its column."
            )
        warn_left_out(
            unpaired(files, pairs), "file", f"of --pair {printable(name)} without an image"
        )
        image, (partner, *_) = next(iter(pairs.items()))
        summary = f"{quoted(name)} is paired by name, as {quoted(partner)} is with {quoted(image)}."
        return _Partners(Pair(name, folder.path), pairs, summary)

    def _in_column(self, name: str) -> _Partners:
        info = self._base.info()
        if info.columns.get(name) is not str:
            raise UsageError(
                f"--pair {printable(name)}: the source has no such column of file names. For a "
                f"folder, give {as_flags({'pair': name + '=DIR'})}."
            )
        with captured_log():
            cells = (_cell(row, name) for row in islice(self._base.rows(), SAMPLED_IMAGES))
            names = list(islice(filter(None, cells), _TRIED_CELLS))
        for folder in dict.fromkeys([self._image_folder, *info.images]):
            files = [paths.join(folder, one) for one in names]
            if any(input_store(file).info(file) for file in files):
                summary = (
                    f"The column {quoted(name)} names files in {printable(paths.shown(folder))}."
                )
                return _Partners(Pair(name, folder), None, summary)
        raise UsageError(
            f"--pair {printable(name)}: cannot find its files, such as {listed(names, 2)}. Their "
            "paths must start where the images' do, or in the table's folder."
        )

    def info(self) -> SourceInfo:
        info = self._base.info()
        resolved = dict(info.resolved_options)
        if kept := resolved.get("keep_columns"):
            resolved["keep_columns"] = [one for one in kept if one not in self._columns] or None
        return replace(
            info,
            fields=[*info.fields, *(partners.field for partners in self._partners)],
            columns={name: one for name, one in info.columns.items() if name not in self._columns},
            reading=[*info.reading, *(partners.summary for partners in self._partners)],
            resolved_options=resolved,
        )

    def rows(self) -> Iterator[Row]:
        for row in self._base.rows():
            annotations, problem = row.annotations or Annotations(), row.problem
            values = dict(annotations.values or {})
            for field, by_image, _ in self._partners:
                if by_image is None:
                    files: Sequence[str] = [cell] if (cell := _cell(row, field.name)) else []
                else:
                    files = by_image.get(paths.join(row.folder, row.filename), ())
                if len(files) == 1:
                    values[field.content] = files[0]
                problem = problem or _problem(field.name, files)
            columns = (annotations.columns or {}).items()
            kept = {name: value for name, value in columns if name not in self._columns}
            annotations = annotations._replace(values=values, columns=kept or None)
            yield row._replace(problem=problem, annotations=annotations)


def _cell(row: Row, column: str) -> str:
    columns = (row.annotations and row.annotations.columns) or {}
    return path_text(columns.get(column) or "")


def _problem(name: str, files: Sequence[str]) -> str | None:
    if not files:
        return f"it has no {name} image"
    if len(files) > 1:
        return f"its {name} image could be any of {listed(files, 4)}; choose with a pattern"
    return None


def _by_shared_start(images: Collection[str], files: Collection[str]) -> dict[str, list[str]]:
    """Pairs names that differ in an ending which all of one side have, as 0001x4 and 0001 do."""
    if len(images) == len(files) == 1:  # then nothing shows which ending all would have
        (image,), (file,) = images, files
        shorter, longer = sorted(map(stem_of, (image, file)), key=len)
        is_continued = longer.startswith(shorter) and not longer[len(shorter) :][:1].isdigit()
        return {image: [file]} if is_continued else {}
    files_by_key: dict[str, list[str]] = {}
    for key, file in zip(without_shared_ending(files), files, strict=True):
        files_by_key.setdefault(key, []).append(file)
    keys = without_shared_ending(images)
    if len(set(keys)) < len(keys) or len({*map(folder_of, files)}) > 1:
        return {}
    pairs = zip(images, keys, strict=True)
    return {image: files_by_key[key] for image, key in pairs if key in files_by_key}


def without_shared_ending(names: Collection[str]) -> list[str]:
    """Returns the names' stems, without the ending that all have. No number is cut in two."""
    stems = list(map(stem_of, names))
    from_the_end = zip(*map(reversed, stems), strict=False)
    shared = [one for one, *_ in takewhile(lambda letters: len(set(letters)) == 1, from_the_end)]
    ending = re.sub(r"^\d+", "", "".join(reversed(shared)))
    return [stem.removesuffix(ending) for stem in stems] if len(stems) > 1 else stems
