import pytest

from beam_pipeline.job import Config, ShardOptions
from tests.support.making import write_images


@pytest.fixture
def config(tmp_path):
    write_images(tmp_path / "in", [f"{name}/{i}.jpg" for name in "abc" for i in range(4)])
    shards = ShardOptions(num_shards=3, shuffle=False, index=True)
    return Config(tmp_path / "in", tmp_path / "out", shards=shards)
