"""Reads a table whose rows are JSON objects. Their keys are its columns."""

import json
import pickle
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice

from beam_pipeline.core.memory import without_collector
from beam_pipeline.core.messages import quoted
from beam_pipeline.sources.detect.probe import Probe
from beam_pipeline.sources.formats.table.block_sheet import refuse_header_line, table_of_blocks
from beam_pipeline.sources.formats.table.blocks import (
    Block,
    Entry,
    StoredBlock,
    check_key_count,
    flattened,
    pickled,
    summarize_block,
)
from beam_pipeline.sources.formats.table.spec import TableSpec
from beam_pipeline.sources.text.text_file import TextFile
from beam_pipeline.storage.scratch import Scratch

_BLOCK_ROWS = 2000  # few, because a line may be long
_MOST_HELD_BYTES = 32 << 20  # beyond these, the blocks go to temporary files


def json_lines(file: TextFile) -> Iterator[Entry]:
    """Yields the flattened object on each line. Raises UsageError for any other line."""
    for line, text in file.lines():
        try:
            parsed = json.loads(text)
            values = flattened(parsed) if isinstance(parsed, dict) else None
        except (ValueError, RecursionError) as error:
            raise file.error(line, f"the JSON is cut short or malformed: {error}.") from None
        if values is None:
            raise file.error(line, f"{quoted(text)} is not a JSON object.")
        yield line, values


def table_of_entries(
    probe: Probe, entries: Iterable[Entry], kind: str, members: Sequence[str] = ()
) -> TableSpec:
    """Reads the entries once, and returns a table of them that lasts as long as the mounts.

    The arguments `kind` and `members` are those of `table_of_blocks`.
    """
    refuse_header_line(probe.options, kind)
    scratch = Scratch()
    probe.context.mounts.callback(scratch.close)
    with without_collector():
        blocks = list(_store_blocks(iter(entries), scratch))
    return table_of_blocks(probe.path, blocks, probe.options, kind, members)


def _store_blocks(entries: Iterator[Entry], scratch: Scratch) -> Iterator[StoredBlock]:
    keys: set[str] = set()
    stored_bytes = 0
    while chunk := list(islice(entries, _BLOCK_ROWS)):
        block = Block.of_entries(chunk)
        keys.update(block.columns)
        check_key_count(keys)
        data = pickled(block)
        stored_bytes += len(data)
        if stored_bytes > _MOST_HELD_BYTES:
            scratch.spill()
        name = f"block-{block.lines[0]}"
        scratch.put(name, data)
        yield StoredBlock(summarize_block(block), partial(_load_block, scratch, name))


def _load_block(scratch: Scratch, name: str) -> Block:
    block: Block = pickle.loads(scratch.get(name))
    return block
