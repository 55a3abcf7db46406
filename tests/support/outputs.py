"""Output folders that were stopped, edited or damaged."""

import json
import os
import shutil
from dataclasses import replace

import pytest

from beam_pipeline import JobError
from beam_pipeline.job import convert
from beam_pipeline.storage.local import LocalStore
from tests.support.making import contents


def fresh(config):
    """What an undisturbed run leaves."""
    output = config.output.with_name("fresh")
    shutil.rmtree(output, ignore_errors=True)
    convert(replace(config, output=output))
    return contents(output)


def stop_before_commit(config):
    """A run that finishes its shards, and then fails on its one bad image."""
    (config.source / "c/3.jpg").write_bytes(b"broken")
    with pytest.raises(JobError, match="--max-bad"):
        convert(config)
    return {path.stat().st_ino for path in (config.output / ".work/data").iterdir()}


def stop_in_switch(config, before):
    """Stops just before the file `before` gets its place. All shards must be in .work already."""
    move = LocalStore.move

    def stopping(store, source, target):
        if target == str(config.output / before):
            raise KeyboardInterrupt
        move(store, source, target)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(LocalStore, "move", stopping)
        convert(config)


def edit_json(path, change):
    change(data := json.loads(path.read_text()))
    path.write_text(json.dumps(data))


def flip(path, at=0):
    """Another byte, under the same size and dates."""
    data, before = bytearray(path.read_bytes()), path.stat()
    data[at] ^= 1
    path.write_bytes(data)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
