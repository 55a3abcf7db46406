"""WebDataset: tars in which the files of one sample share their name up to its first dot."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from beam_pipeline.core.errors import Rejected, UsageError
from beam_pipeline.core.messages import listed, printable, quoted
from beam_pipeline.core.names import is_litter, looks_like_image
from beam_pipeline.fields.rows import Source
from beam_pipeline.sources.detect.evidence import has_classes, several
from beam_pipeline.sources.detect.file_tree import tree_of
from beam_pipeline.sources.detect.probe import Evidence, Probe, Strength
from beam_pipeline.sources.formats.table import source as table
from beam_pipeline.sources.formats.table.columns import LABEL_NAMES, fold
from beam_pipeline.sources.formats.table.json_objects import Entries, cells_of
from beam_pipeline.sources.options import NONE
from beam_pipeline.sources.packed.files import (
    Files,
    find_files,
    has_few_images,
    named_files,
    refuse_images,
)
from beam_pipeline.sources.packed.spool import Spool
from beam_pipeline.sources.packed.table import WITHIN, Packed, PackedSource, choose_image_columns
from beam_pipeline.sources.text.sheets import LINES_OF_A_FILE, cell_of
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.fetching import read_located
from beam_pipeline.storage.archives.index import Index
from beam_pipeline.storage.archives.mounts import TARS, archive_of

OPTIONS = table.OPTIONS
_SHARD = re.compile(r"(^|[/_-])\d+\.t[a-z2.]+$", re.IGNORECASE)
_NUMBERS = ("cls", "cls2", "class", "count", "index", "inx", "id")
_READ = (*_NUMBERS, "txt", "text", "transcript", "json", "jsn")  # and never a pickle
_MOST_BYTES = 16 << 20
_TRIED = 1000

Sample = dict[str, str]  # the name of each field's member


def detect(probe: Probe) -> Evidence | None:
    if tar := _own_tar(probe):
        if (field := _usual_field(tar)) == "cls":
            return Evidence("a .cls beside each picture")
        is_one = field and not probe.once(has_classes)
        return Evidence(f"a .{field} beside each picture", Strength.PACKED) if is_one else None
    if probe.is_folder:
        top, names = probe.path, probe.once(_in_folder) if has_few_images(probe) else []
        names = [n for n in names if _SHARD.search(n) or not probe.once(tree_of).pictures]
    else:
        top, names = paths.parent(probe.path), probe.once(named_files)
    if not names or not all(name.lower().endswith(TARS) for name in names):
        return None
    probe.context.mounts.enter(first := f"{top}/{names[0]}", probe.options.text_encoding)
    is_flat = not any("/" in name for name in _index(first).names)
    if (is_flat and all(map(_SHARD.search, names))) or _usual_field(first):
        return Evidence(several(names), Strength.PACKED)
    return None


def _own_tar(probe: Probe) -> str | None:
    """If SOURCE is one tar, or the folder that is all of it."""
    archive = archive_of(probe.path)
    if not archive or not probe.is_folder or not archive.top.lower().endswith(TARS):
        return None
    return archive.top if archive.top in (probe.path, probe.context.given) else None


def _in_folder(probe: Probe) -> list[str]:
    return probe.once(tree_of).ending(*TARS)


def _index(tar: str) -> Index:
    archive = archive_of(tar)
    if archive is None or archive.top != tar:
        raise UsageError(f"{printable(paths.shown(tar))} is not named like a tar.")
    return archive.index


def _samples(names: Sequence[str]) -> dict[str, Sample]:
    """By key."""
    samples: dict[str, Sample] = {}
    for name in names:
        folder, slash, own = name.rpartition("/")
        key, _, field = own.partition(".")
        is_meta = re.match(r"__[^/]*__(/|$)", name) or any(map(is_litter, name.split("/")))
        if field and not is_meta:
            sample = samples.setdefault(folder + slash + key, {})
            # Of two fields that differ only in case, the second counts as another.
            sample[f"{field}~" if field.lower() in sample else field.lower()] = name
    return samples


def _is_picture(field: str) -> bool:
    return looks_like_image(f".{field}")


def _usual_field(tar: str) -> str | None:
    """The one of labels that most images have."""
    archive = archive_of(tar)
    assert archive
    first = _samples(names := archive.index.names[:_TRIED]).values()
    if 4 * sum(name.endswith(".cls") for name in names) > len(names):
        return "cls"
    samples = [one for one in first if any(map(_is_picture, one))]
    usual = (n for n in ("cls", "txt", "json") if 2 * sum(n in s for s in samples) > len(samples))
    if (field := next(usual, None)) != "txt":
        return field
    # Several formats of boxes have a .txt for each image too.
    texts = [archive.read(f"{tar}/{one['txt']}", 1000) for one in samples[:10] if "txt" in one]
    words = re.split(rb"[\s,;]+", b" ".join(texts))
    numbers = sum(bool(re.fullmatch(rb"[-+.0-9]+", word)) for word in words)
    return field if 2 * numbers <= len(words) else None


def open_source(probe: Probe) -> Source:
    refuse_images(probe, "tars")
    if tar := _own_tar(probe):
        files = Files(paths.parent(tar), [paths.basename(tar)])
    else:
        files = find_files(probe, _in_folder, "tars")
    reader = _Reader(probe, files)
    for number in range(len(files.names)):
        reader.read(number)
    return reader.source()


class _Reader:
    def __init__(self, probe: Probe, files: Files) -> None:
        self._probe, self._files = probe, files
        self._spool = Spool[tuple[int, str, Sample, dict[str, str], str]](probe.context.mounts)
        self._pictures: dict[str, None] = {}  # the fields
        self._unread: dict[str, None] = {}
        self._columns: dict[str, None] = {}
        self._has_several = False  # images in one sample

    def read(self, number: int) -> None:
        name = self._files.names[number]
        self._probe.context.mounts.enter(self._files.path(name), self._probe.options.text_encoding)
        samples = _samples((index := _index(self._files.path(name))).in_order())
        if index.repeated:
            raise UsageError(
                f"{self._files.shown(name)} has {quoted(index.repeated[0])} twice, so its samples "
                "cannot be told apart."
            )
        dotted = (name for s in samples.values() for f, name in s.items() if f.endswith(".cls"))
        if (first := next(dotted, None)) and not any("cls" in s for s in samples.values()):
            raise UsageError(
                f"{self._files.shown(name)} has {quoted(first)}, but in a WebDataset the first dot "
                "of a name ends the sample's key. Write the tar without dots in its keys."
            )
        texts = _texts(index, [m for s in samples.values() for f, m in s.items() if _is_read(f)])
        for at, (key, sample) in enumerate(samples.items(), 1):
            pictures, cells, problem = {}, dict[str, str](), ""
            for field, member in sample.items():
                if _is_picture(field):
                    pictures[field] = f"{name}{WITHIN}{member}"
                elif not _is_read(field):
                    self._unread[field] = None
                else:
                    try:
                        cells |= _cells(field, next(texts), self._probe.options.text_encoding)
                    except Rejected as reason:
                        problem = f"its .{printable(field)}: {reason}"
            self._pictures |= dict.fromkeys(pictures)
            self._columns |= dict.fromkeys(cells)
            self._has_several |= len(pictures) > 1
            line = number * LINES_OF_A_FILE + at
            self._spool.append((line, f"{name}{WITHIN}{key}", pictures, cells, problem))

    def source(self) -> Source:
        options, fields = self._probe.options, list(self._pictures)
        if not fields:
            others = listed([*self._columns, *self._unread]) or "no files"
            raise UsageError(f"{self._probe.name} holds no pictures: its samples have {others}.")
        image, mask = (fields[0] if len(fields) == 1 else "image"), None
        if self._has_several or options.image_column or options.mask_column:
            image, mask = choose_image_columns(fields, options, self._probe.name)
            self._unread |= dict.fromkeys(field for field in fields if field not in (image, mask))
        is_merged = image not in fields
        usual = () if options.label_column else ("txt", "json.caption")
        caption = next((name for name in usual if name in self._columns), None)
        packed = Packed(self._files, lambda: entries(), "a WebDataset")

        def entries() -> Entries:
            for line, key, pictures, cells, problem in self._spool:
                cell = next(iter(pictures.values()), None) if is_merged else pictures.get(image)
                if problem or not cell:
                    cell = cell or f"{key}.{fields[0] if is_merged else image}"
                    packed.problems[cell] = problem or "the sample has no picture"
                row = {image: cell_of(cell)} | ({mask: pictures.get(mask, "")} if mask else {})
                yield line, row | {"caption" if n == caption else n: c for n, c in cells.items()}

        if self._unread:
            packed.reading.append(f"Unused fields: {listed(self._unread, 200)}.")
        if mask and options.label_type != NONE:
            options = replace(options, mask_column=mask)
        if not (options.label_column or options.attributes or options.label_type == NONE):
            options = replace(options, label_column=self._label_column())
        return PackedSource(packed, replace(options, image_column=image), guesses_labels=False)

    def _label_column(self) -> str | None:
        named = [n for n in self._columns if fold(n.removeprefix("json.")) in LABEL_NAMES]
        if len(found := ["cls"] if "cls" in self._columns else named) > 1:
            raise UsageError(
                f"{self._probe.name} has labels in {listed(found)}. Choose with --label-column."
            )
        return next(iter(found), None)


def _is_read(field: str) -> bool:
    return field.rpartition(".")[2] in _READ


def _texts(index: Index, names: Sequence[str]) -> Iterator[bytes | Rejected]:
    members = (member for name in names if (member := index.get(name)))
    located = [
        one.fault or ("it is over 16 MB" if one.size > _MOST_BYTES else (None, one))
        for one in members
    ]
    for found in read_located(located):
        assert found is not None
        yield found if isinstance(found, Rejected) else found[1][0]


def _cells(field: str, data: bytes | Rejected, encoding: str | None) -> dict[str, str]:
    if isinstance(data, Rejected):
        raise data
    try:
        text, kind = data.decode(encoding or "utf-8-sig"), field.rpartition(".")[2]
        if kind in ("json", "jsn"):
            return cells_of({field: json.loads(text)})
    except (ValueError, RecursionError) as error:
        raise Rejected(f"it is malformed ({error})") from None
    return {field: text.strip() if kind in _NUMBERS else cell_of(text)}
