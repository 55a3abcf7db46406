"""Scans one tar of a WebDataset: lists it, and reads the fields that hold labels or text."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from beam_pipeline.core.errors import Rejected, UsageError
from beam_pipeline.core.messages import printable, quoted
from beam_pipeline.sources.formats.table.blocks import (
    Block,
    BlockSummary,
    Entry,
    flattened,
    pickled,
    summarize_block,
)
from beam_pipeline.sources.formats.webdataset.samples import (
    Sample,
    group_samples,
    is_image_field,
    mounted_tar,
    names_outside_samples,
)
from beam_pipeline.sources.packed.scan_results import BLOCK_ROWS, MOST_COUNTED_VALUES, ScannedFile
from beam_pipeline.sources.text.sheets import LINES_OF_A_FILE, Untyped
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.fetching import Location, read_locations
from beam_pipeline.storage.archives.index import ArchiveIndex
from beam_pipeline.storage.archives.mounts import Mounts

# The last parts of the fields that are read. A pickle never is, because loading one runs code.
_NUMBER_KINDS = ("cls", "cls2", "class", "count", "index", "inx", "id")
_JSON_KINDS = ("json", "jsn")
_READ_KINDS = (*_NUMBER_KINDS, *_JSON_KINDS, "txt", "text", "transcript")
_MOST_FIELD_BYTES = 16 << 20


class SampleBlock(NamedTuple):
    """Some samples. Which of their images is the row's is decided once all tars are scanned."""

    labels: Block
    keys: list[str]
    images: list[Sample]  # each sample's fields of images
    problems: dict[int, str]  # by position


@dataclass
class TarSummary:
    """What opening the source needs to know of one tar. The dicts are sets that keep an order."""

    blocks: list[BlockSummary] = field(default_factory=list)  # of the labels
    image_fields: dict[str, None] = field(default_factory=dict)
    unread_fields: dict[str, None] = field(default_factory=dict)
    unused_files: list[str] = field(default_factory=list)  # they belong to no sample
    has_several_images: bool = False  # in one sample


def scan_tar(
    mounts: Mounts, path: str, number: int, encoding: str | None
) -> ScannedFile[TarSummary]:
    """Mounts and scans the source's tar of this `number`."""
    mounts.enter(path, encoding)
    index = mounted_tar(path).index
    samples = group_samples(index.in_order())
    _check_keys(path, index, list(samples.values()))
    summary = TarSummary(unused_files=names_outside_samples(index.names))
    blocks, keys = [], list(samples)
    for start in range(0, len(keys), BLOCK_ROWS):
        some = {key: samples[key] for key in keys[start : start + BLOCK_ROWS]}
        block = _read_block(index, some, number * LINES_OF_A_FILE + start + 1, encoding, summary)
        blocks.append(pickled(block))
        summary.blocks.append(summarize_block(block.labels, MOST_COUNTED_VALUES))
    return ScannedFile(summary, blocks)


def _check_keys(path: str, index: ArchiveIndex, samples: Sequence[Sample]) -> None:
    """Raises UsageError if the names of a tar's files do not group them into samples."""
    shown = printable(paths.shown(path))
    if index.repeated:
        raise UsageError(
            f"{shown} has {quoted(index.repeated[0])} twice, so its samples cannot be told apart."
        )
    if name := _name_with_dotted_key(samples):
        key, _, field_name = name.rpartition("/")[2].partition(".")
        raise UsageError(
            f"{shown} has dots within its names, as in {quoted(name)}. In a WebDataset the first "
            f"dot ends the sample's key, so that would be the field {quoted(field_name)} of the "
            f"sample {quoted(key)}. Write the tar without dots in its keys."
        )


def _name_with_dotted_key(samples: Sequence[Sample]) -> str | None:
    """Returns a file whose field starts with what was meant as a part of its key, if there is one.

    In `1.left.jpg` the word `left` is a role, which other samples have too. In `22.05.jpg` the
    `05` is that file's alone, and it keeps the image from its labels or from a row of its own.
    """
    if not any("cls" in sample for sample in samples):
        items = (item for sample in samples for item in sample.items())
        if name := next((name for field_name, name in items if field_name.endswith(".cls")), None):
            return name
    images = [list(filter(is_image_field, sample)) for sample in samples]
    uses = Counter(role for fields in images for role in set(map(_role_of, fields)))
    for sample, fields in zip(samples, images, strict=True):
        labelled_roles = {_role_of(field_name) for field_name in sample if _is_read(field_name)}
        merges_images = len(fields) > 1 and all(map(_role_of, fields))
        for field_name in fields:
            role = _role_of(field_name)
            # With no other sample to compare, only a number shows it.
            is_part_of_key = uses[role] == 1 if len(samples) > 1 else role[:1].isdigit()
            if role and is_part_of_key and (role in labelled_roles or merges_images):
                return sample[field_name]
    return None


def _role_of(field_name: str) -> str:
    """Returns `left` for the field `left.jpg`, and "" for `jpg`."""
    return field_name.rpartition(".")[0]


def _read_block(
    index: ArchiveIndex,
    samples: dict[str, Sample],
    first_line: int,
    encoding: str | None,
    summary: TarSummary,
) -> SampleBlock:
    """Reads the labels of some samples, and adds their fields to the summary."""
    names = [name for sample in samples.values() for f, name in sample.items() if _is_read(f)]
    contents = _read_files(index, names)
    entries: list[Entry] = []
    all_images, problems = [], {}
    for position, sample in enumerate(samples.values()):
        images: Sample = {}
        values: dict[str, Any] = {}
        for field_name, name in sample.items():
            if is_image_field(field_name):
                images[field_name] = name
                summary.image_fields[field_name] = None
            elif _is_read(field_name):
                try:
                    values |= _parse_field(field_name, next(contents), encoding)
                except Rejected as reason:
                    problems[position] = f"its .{printable(field_name)}: {reason}"
            else:
                summary.unread_fields[field_name] = None
        summary.has_several_images |= len(images) > 1
        entries.append((first_line + position, values))
        all_images.append(images)
    return SampleBlock(Block.of_entries(entries), list(samples), all_images, problems)


def _kind_of(field_name: str) -> str:
    return field_name.rpartition(".")[2]


def _is_read(field_name: str) -> bool:
    return _kind_of(field_name) in _READ_KINDS


def _read_files(index: ArchiveIndex, names: Sequence[str]) -> Iterator[bytes | Rejected]:
    """Yields each file's bytes, or the reason why it cannot be read."""
    locations = []
    for name in names:
        member = index.get(name)
        assert member is not None
        if member.fault:
            locations.append(Location(problem=member.fault))
        elif member.size > _MOST_FIELD_BYTES:
            locations.append(Location(problem="it is over 16 MB"))
        else:
            locations.append(Location(member))
    for result in read_locations(locations):
        assert result is not None
        if isinstance(result, Rejected):
            yield result
        else:
            _, data, _ = result
            yield data


def _parse_field(field_name: str, data: bytes | Rejected, encoding: str | None) -> dict[str, Any]:
    """Returns a field's values by column. Raises Rejected."""
    if isinstance(data, Rejected):
        raise data
    kind = _kind_of(field_name)
    try:
        text = data.decode(encoding or "utf-8-sig")
        if kind in _JSON_KINDS:
            return flattened({field_name: json.loads(text)})
    except (ValueError, RecursionError) as error:
        raise Rejected(f"it is malformed ({error})") from None
    return {field_name: Untyped(text.strip()) if kind in _NUMBER_KINDS else text}
