from dataclasses import replace

import numpy as np
import pytest

from beam_pipeline.job import Config, ImageOptions, ShardOptions
from beam_pipeline.output.workspace import Job
from beam_pipeline.pipeline import shard_encoder, shard_writer
from beam_pipeline.runners.lanes import deal
from tests.support.making import encoded, write_images
from tests.support.planning import make_plan, planned_job


@pytest.mark.parametrize(
    ("count", "cores", "lanes"), [(20, 2, 2), (3, 2, 1), (1, 1, 1), (8, 32, 8)]
)
def test_cores_are_kept_busy(count, cores, lanes):
    dealt = deal({str(i): 100 for i in range(count)}, cores)
    assert len(dealt) == lanes
    assert sorted(int(name) for lane in dealt for name in lane) == list(range(count))


def test_a_split_of_large_images_gets_every_core(tmp_path):
    source = write_images(tmp_path / "in", ["train/1.jpg", "test/1.jpg"])

    def lanes():
        return len(deal(make_plan(Config(source, tmp_path / "out"), "").row_costs, 2))

    assert lanes() == 2
    noise = np.random.default_rng(0).integers(0, 256, (400, 400, 3), np.uint8)
    (source / "test/1.jpg").write_bytes(encoded(noise))
    assert lanes() == 1


def test_a_worker_takes_over_the_core_of_one_that_is_done(faces, tmp_path, monkeypatch):
    image, options = ImageOptions(height=8, width=8), ShardOptions(num_shards=2)
    planned = planned_job(Config(faces, tmp_path, image=image, shards=options))
    job = Job(planned.work).submit(replace(planned.spec, cores=2))
    threads, real = [], shard_encoder.ordered_map

    def spy(function, items, count):
        if function is not shard_encoder.fetch:
            threads.append(count)
        return real(function, items, count)

    monkeypatch.setattr(shard_encoder, "ordered_map", spy)
    for name in job.spec.by_name:
        writer = shard_writer.BatchWriter(job)
        list(map(writer.write, shard_encoder.encode_shard(job, name)))
        writer.close()
    assert threads == [1, 2]
