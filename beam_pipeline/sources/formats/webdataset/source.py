"""Reads a WebDataset, whose tars hold samples (see `samples.py`), as the rows of a table."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import listed
from beam_pipeline.core.vocabulary import LABEL_NAMES, fold, is_mask_or_depth_column
from beam_pipeline.fields.rows import Source
from beam_pipeline.sources.detect.file_tree import tree_of
from beam_pipeline.sources.detect.folder_evidence import has_classes, name_files
from beam_pipeline.sources.detect.probe import Evidence, Probe, Strength
from beam_pipeline.sources.formats.table import source as table
from beam_pipeline.sources.formats.table.blocks import Block, BlockSummary, StoredBlock
from beam_pipeline.sources.formats.webdataset.samples import (
    Sample,
    group_samples,
    is_image_field,
    is_untyped_image_field,
    mounted_tar,
)
from beam_pipeline.sources.formats.webdataset.scan import SampleBlock, TarSummary, scan_tar
from beam_pipeline.sources.options import NONE, LabelOptions
from beam_pipeline.sources.packed.embedded_images import (
    FOLDER_END,
    EmbeddedImages,
    choose_image_columns,
)
from beam_pipeline.sources.packed.files import (
    Files,
    find_files,
    has_few_images,
    named_files,
    refuse_images,
    warn_of_missing_files,
)
from beam_pipeline.sources.packed.scan_results import BlockHandle, ScannedFile, summary_and_blocks
from beam_pipeline.sources.packed.table import PackedSource, PackedTable
from beam_pipeline.sources.scanning import Scan
from beam_pipeline.sources.text.sheets import Untyped
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import TARS, archive_of

OPTIONS = table.OPTIONS
_NUMBERED_TAR = re.compile(r"(^|[/_-])\d+\.t[a-z2.]+$", re.IGNORECASE)
_TRIED_FILES = 1000
_TRIED_TEXTS = 10


def detect(probe: Probe) -> Evidence | None:
    """Returns evidence for tars that are numbered, or that have labels beside their images."""
    if tar := _sole_tar(probe):
        field = _usual_label_field(tar)
        if field == "cls":
            return Evidence("a .cls beside each image")
        if field and not probe.once(has_classes):
            return Evidence(f"a .{field} beside each image", Strength.PACKED)
        return None
    if probe.is_folder:
        top = probe.path
        names = probe.once(_tars_in_folder) if has_few_images(probe) else []
        if names and probe.once(tree_of).images:
            names = list(filter(_NUMBERED_TAR.search, names))
    else:
        top, names = paths.parent(probe.path), probe.once(named_files)
    if not names or not all(name.lower().endswith(TARS) for name in names):
        return None
    first = f"{top}/{names[0]}"
    probe.context.mounts.enter(first, probe.options.text_encoding)
    is_flat = not any("/" in name for name in mounted_tar(first).index.names)
    if (is_flat and all(map(_NUMBERED_TAR.search, names))) or _usual_label_field(first):
        return Evidence(name_files(names), Strength.PACKED)
    return None


def _sole_tar(probe: Probe) -> str | None:
    """Returns the tar's path, if SOURCE is one tar, or the folder that holds all of that tar."""
    archive = archive_of(probe.path)
    if not archive or not probe.is_folder or not archive.top.lower().endswith(TARS):
        return None
    return archive.top if archive.top in (probe.path, probe.context.given) else None


def _tars_in_folder(probe: Probe) -> list[str]:
    return probe.once(tree_of).ending(*TARS)


def _usual_label_field(tar: str) -> str | None:
    """Returns the field of labels that most of a tar's first images have, if there is one."""
    archive = mounted_tar(tar)
    names = archive.index.names[:_TRIED_FILES]
    if 4 * sum(name.endswith(".cls") for name in names) > len(names):
        return "cls"
    samples = [s for s in group_samples(names).values() if any(map(is_image_field, s))]
    for field in ("cls", "txt", "json"):
        if 2 * sum(field in sample for sample in samples) > len(samples):
            break
    else:
        return None
    if field != "txt":
        return field
    # Several formats of boxes have a .txt for each image too. Theirs hold mostly numbers.
    text_files = [sample["txt"] for sample in samples[:_TRIED_TEXTS] if "txt" in sample]
    text = b" ".join(archive.read(f"{tar}/{name}", 1000) for name in text_files)
    words = re.split(rb"[\s,;]+", text)
    numbers = sum(bool(re.fullmatch(rb"[-+.0-9]+", word)) for word in words)
    return field if 2 * numbers <= len(words) else None


def _files(probe: Probe) -> Files:
    refuse_images(probe, "tars")
    if tar := _sole_tar(probe):
        return Files(paths.parent(tar), [paths.basename(tar)])
    return find_files(probe, _tars_in_folder, "tars")


def scans(probe: Probe) -> list[Scan[ScannedFile[TarSummary]]]:
    """Returns a scan of each tar."""
    files = probe.once(_files)
    return [
        Scan(scan_tar, files.path(name), (number, probe.options.text_encoding))
        for number, name in enumerate(files.names)
    ]


def open_source(probe: Probe) -> Source:
    """Gives the fields of the scanned tars their roles, and opens the samples as one table."""
    files, options = probe.once(_files), probe.options
    if not _sole_tar(probe):
        warn_of_missing_files(files)
    scanned = [summary_and_blocks(probe.context.scanner, scan) for scan in scans(probe)]
    summaries = [summary for summary, _ in scanned]
    label_keys = dict.fromkeys(key for tar in summaries for b in tar.blocks for key in b.keys)
    roles, unused = _choose_roles(probe, summaries, label_keys)

    blocks = []
    for name, (summary, handles) in zip(files.names, scanned, strict=True):
        blocks.append(
            [
                StoredBlock(roles.summary_of(labels), partial(roles.load_block, name, handle))
                for labels, handle in zip(summary.blocks, handles, strict=True)
            ]
        )
    packed = PackedTable(
        files=files,
        blocks=blocks,
        description="a WebDataset",
        image_key=roles.image,
        summary=_describe_unused(unused, summaries),
    )
    options = replace(options, image_column=roles.image)
    if options.label_type != NONE:
        if roles.mask:
            options = replace(options, mask_column=roles.mask)
        if not options.label_column and not options.attributes:
            options = replace(options, label_column=_label_column(label_keys, probe))
        if options.label_column == "cls" and not options.label_type and _all_are_ones(summaries):
            options = replace(options, label_type="class")  # a table would take them for flags
    return PackedSource(packed, options, guesses_labels=False)


def _describe_unused(fields: Sequence[str], summaries: Sequence[TarSummary]) -> list[str]:
    """Returns the source summary's lines on the fields and the files that go unused."""
    files = dict.fromkeys(name for tar in summaries for name in tar.unused_files)
    lines = [f"Unused fields: {listed(fields, 200)}."] if fields else []
    if files:
        lines.append(f"Not used, since they belong to no sample: {listed(files, 6)}.")
    return lines


@dataclass(frozen=True)
class _Roles:
    """Says which fields are the images, masks and captions, and so makes samples into rows."""

    image_fields: Sequence[str]  # a sample's image is in one of these, such as jpg or png
    mask: str | None
    caption: str | None

    @property
    def image(self) -> str:
        """The name of the images' column."""
        return self.image_fields[0] if len(self.image_fields) == 1 else "image"

    def summary_of(self, labels: BlockSummary) -> BlockSummary:
        """Returns the summary of the block that `load_block` makes of these labels."""
        image_keys = [self.image, self.mask] if self.mask else [self.image]
        return BlockSummary(
            keys=[*image_keys, *map(self._column_name, labels.keys)],
            filled_keys=frozenset([*image_keys, *map(self._column_name, labels.filled_keys)]),
            key_without_skips=self.image,  # a row that names an image is never skipped
            counts={self._column_name(key): counts for key, counts in labels.counts.items()},
        )

    def load_block(self, tar_name: str, handle: BlockHandle) -> Block:
        samples: SampleBlock = handle.load()
        columns: dict[str, Collection[Any]] = {self.image: self._images(tar_name, samples)}
        if self.mask:
            masks = (images.get(self.mask) for images in samples.images)
            columns[self.mask] = [
                Untyped(f"{tar_name}{FOLDER_END}{name}") if name else None for name in masks
            ]
        for key, values in samples.labels.columns.items():
            columns[self._column_name(key)] = values
        return Block(samples.labels.lines, columns)

    def _column_name(self, key: str) -> str:
        return "caption" if key == self.caption else key

    def _images(self, tar_name: str, samples: SampleBlock) -> EmbeddedImages:
        names, problems = [], dict(samples.problems)
        for position, (key, images) in enumerate(zip(samples.keys, samples.images, strict=True)):
            name = self._image_in(images)
            if name is None:
                name = f"{key}.{self.image_fields[0]}"
                problems.setdefault(position, "the sample has no image")
            names.append(name.replace("\\", "/"))  # as in every table's paths
        return EmbeddedImages([tar_name] * len(names), names, problems)

    def _image_in(self, images: Sample) -> str | None:
        for field in self.image_fields:
            if field in images:
                return images[field]
        return None


def _choose_roles(
    probe: Probe, summaries: Sequence[TarSummary], label_keys: Collection[str]
) -> tuple[_Roles, list[str]]:
    """Returns the roles of the fields, and the fields that have none."""
    options = probe.options
    image_fields = list(dict.fromkeys(field for tar in summaries for field in tar.image_fields))
    unused = list(dict.fromkeys(field for tar in summaries for field in tar.unread_fields))
    has_several_images = any(tar.has_several_images for tar in summaries)
    if has_several_images:
        passed_over = _passed_over_fields(image_fields, options)
        unused += passed_over
        image_fields = [field for field in image_fields if field not in passed_over]
    if not image_fields:
        others = listed([*label_keys, *unused]) or "no files"
        raise UsageError(f"{probe.name} holds no images: its samples have {others}.")
    mask = None
    if has_several_images or options.image_column or options.mask_column:
        image, mask = choose_image_columns(image_fields, options, probe.name)
        unused += [field for field in image_fields if field not in (image, mask)]
        image_fields = [image]
    caption = None
    if not options.label_column:
        caption = next((key for key in ("txt", "json.caption") if key in label_keys), None)
    return _Roles(image_fields, mask, caption), unused


def _passed_over_fields(image_fields: Sequence[str], options: LabelOptions) -> list[str]:
    """Returns fields such as `image` where one such as `jpg` fits too, unless asked for."""
    untyped = list(filter(is_untyped_image_field, image_fields))
    typed = [field for field in image_fields if field not in (*untyped, options.mask_column)]
    if all(is_mask_or_depth_column(fold(field)) for field in typed):
        return []
    return [field for field in untyped if field not in (options.image_column, options.mask_column)]


def _all_are_ones(summaries: Sequence[TarSummary]) -> bool:
    """Returns whether every `cls` is 1, as in one shard of a dataset that is sorted by class."""
    blocks = [block for tar in summaries for block in tar.blocks if "cls" in block.keys]
    return all(block.counts.get("cls", {}).keys() - {None} == {"1"} for block in blocks)


def _label_column(label_keys: Collection[str], probe: Probe) -> str | None:
    if "cls" in label_keys:
        return "cls"
    named = [key for key in label_keys if fold(key.removeprefix("json.")) in LABEL_NAMES]
    if len(named) > 1:
        raise UsageError(f"{probe.name} has labels in {listed(named)}. Choose with --label-column.")
    return next(iter(named), None)
