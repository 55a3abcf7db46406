"""Ray Data on every core: `map_batches` into `write_tfrecords`, which Ray fuses into one task.

The pixels therefore never pass through the object store. `read_images` would send them through
Pillow, whose resize gives other values, and would leave the labels to be joined.
"""

import math
import os
import tempfile
from pathlib import Path

import cv2
import pyarrow as pa

from benchmarks.peers.common import Task, task, values

# Ray's guide asks for blocks of at most 128 MiB, and for at least two for each core.
BLOCK_BYTES, BLOCKS_PER_CORE = 128 << 20, 2


def encode(batch: pa.Table, job: Task) -> pa.Table:
    cv2.setNumThreads(0)
    rows = zip(*batch.to_pydict().values(), strict=True)
    return pa.Table.from_pylist([values(row, job.pixels(row)) for row in rows])


def stay_on_loopback(scratch: str) -> None:
    """Keeps Ray from reaching beyond this machine. Ray reads these settings when it is imported."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    # Despite its name, this applies to Linux too: the node's address becomes 127.0.0.1.
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    # Even with statistics and the dashboard off, Ray asks three clouds' metadata servers where
    # it runs, unless it finds a cluster's configuration in the home folder.
    os.environ["HOME"] = scratch
    Path(scratch, "ray_bootstrap_config.yaml").write_text("{}")


def write(job: Task, scratch: str) -> None:
    import ray

    cores = os.cpu_count() or 1
    ray.init(
        address="local",  # never a cluster that is already running
        num_cpus=cores,
        num_gpus=0,
        resources={"TPU": 0},  # for a TPU that it detects, Ray asks a metadata server too
        include_dashboard=False,
        _temp_dir=scratch,
    )
    try:
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = False
        context.issue_detectors_config.detectors = []  # they would query the dashboard
        ids, filenames, flags = zip(*job.rows(), strict=True)
        table = pa.table({"id": ids, "filename": filenames, "flags": flags})
        size = len(table) * job.height * job.width * 3
        blocks = cores * max(BLOCKS_PER_CORE, math.ceil(size / BLOCK_BYTES / cores))
        rows = ray.data.from_arrow(table, override_num_blocks=blocks)
        records = rows.map_batches(encode, fn_args=[job], batch_size=None, batch_format="pyarrow")
        # Ray would call its files .tar.
        names = ray.data.datasource.FilenameProvider(file_format="tfrecord")
        records.write_tfrecords(job.out, filename_provider=names)
    finally:
        ray.shutdown()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        stay_on_loopback(scratch)
        write(task(), scratch)
