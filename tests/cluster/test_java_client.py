"""Beam's Java fuser and bundle client, which Flink uses, driving our real Python workers."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import pytest

from beam_pipeline.sources.read_task import LARGE_BYTES
from tests.support.making import ROOT, cli, contents, examples, free_port, many_faces
from tests.support.services import service
from tests.support.stores import upload

JAVA = Path(__file__).with_name("java")
HEAP = "666m"  # what launch/flink.sh leaves a task manager with one slot
# 1,700 of these records are 2.09 GB.
LARGE_RECORDS = ["--height", "640", "--width", "640", "--encoding", "raw"]
MOST_BYTES_BETWEEN_STAGES = 20_000


class Stage(NamedTuple):
    output_bytes: int
    steps: list[str]


class Cluster(NamedTuple):
    port: int
    pool_port: int
    folder: Path

    def flags(self, slots):
        flags = f"--runner FlinkRunner --flink_version 1.20 --job_endpoint localhost:{self.port}"
        flags += f" --environment_type EXTERNAL --environment_config 127.0.0.1:{self.pool_port}"
        return [*flags.split(), "--parallelism", str(slots)]

    def jobs(self):
        """The stages of each job that has finished, in order."""
        reports = (path.read_text() for path in sorted(self.folder.glob("stages-*.tsv")))
        return [
            [Stage(int(size), steps) for size, *steps in (x.split("\t") for x in r.splitlines())]
            for r in reports
        ]


@pytest.fixture(scope="module")
def classpath(tmp_path_factory):
    if not (libraries := os.environ.get("IMG2TFRECORD_FLINK_LIBRARIES")):
        pytest.skip("needs Flink's jars in IMG2TFRECORD_FLINK_LIBRARIES, which .ci/run installs")
    jars = [next(Path(libraries).rglob(f"flink-{name}-*.jar")) for name in ("python", "dist")]
    classes = tmp_path_factory.mktemp("classes")
    classpath = os.pathsep.join(map(str, [*jars, classes]))
    javac = ["javac", "-proc:none", "-cp", classpath, "-d", classes, JAVA / "BatchRunner.java"]
    subprocess.run(javac, check=True)
    return classpath


@pytest.fixture
def cluster(classpath, gs, tmp_path):
    """It asks for `gs` so that the workers inherit the emulator's address."""
    found = Cluster(free_port(), free_port(), tmp_path / "cluster")
    found.folder.mkdir()
    jobs = [JAVA / "job_service.py", found.port, found.folder, classpath, HEAP]
    pool = [ROOT / "launch/worker_pool.py", found.pool_port]
    with ExitStack() as stack:
        for command in (jobs, pool):
            started = service([sys.executable, *command], command[1], stderr=subprocess.DEVNULL)
            stack.enter_context(started)
        yield found


def assert_no_bulk_data(stages):
    assert 0 < sum(stage.output_bytes for stage in stages) < MOST_BYTES_BETWEEN_STAGES


def test_two_gigabytes_from_one_slot_give_the_local_shards(faces, cluster, tmp_path):
    source = many_faces(faces, tmp_path / "in", 1700)
    options = [*LARGE_RECORDS, "--records-per-shard", "100"]
    cli("convert", source, local := tmp_path / "local", *options)
    assert sum(path.stat().st_size for path in local.glob("*.tfrecord")) > 2e9
    expected = contents(local)
    shutil.rmtree(local)
    cli("convert", source, out := tmp_path / "out", *options, *cluster.flags(slots=1))
    assert contents(out) == expected
    shutil.rmtree(out)
    (stages,) = cluster.jobs()
    (encoding,) = [stage for stage in stages if "EncodeExamples/Encode" in stage.steps]
    assert "WriteShards/WriteBundles" in encoding.steps
    assert_no_bulk_data(stages)


def test_planning_and_auditing_pass_no_bulk_data_between_stages(faces, cluster, gs, tmp_path):
    images = many_faces(faces, tmp_path / "in", 2000).with_name("images")
    note = "x" * (LARGE_BYTES // 2000)
    rows = "".join(f"{i:06d}.jpg,class{i % 7},{note}\n" for i in range(2000))
    (tmp_path / "table").mkdir()
    (tmp_path / "table/labels.csv").write_text("file,label,note\n" + rows)
    upload(tmp_path / "table", f"{gs}/java")
    options = ["--images", images, "--label-column", "label", "--num-shards", "6"]
    cli("convert", tmp_path / "table/labels.csv", tmp_path / "local", *options)
    flags = cluster.flags(slots=2)
    cli("convert", f"{gs}/java/labels.csv", out := tmp_path / "out", *options, *flags)
    assert contents(out) == contents(tmp_path / "local")
    audited = cli("audit", out, "--json", *flags, "--temp_location", tmp_path / "shared")
    assert audited.stdout == cli("audit", out, "--json").stdout
    planning, converting, auditing = cluster.jobs()
    for stages in (planning, converting, auditing):
        assert_no_bulk_data(stages)


def test_our_message_comes_back_through_java(faces, cluster, tmp_path):
    source = shutil.copytree(faces.parent, tmp_path / "in") / faces.name
    (source.parent / "img_align_celeba/000002.jpg").unlink()
    done = cli("convert", source, tmp_path / "out", *cluster.flags(slots=1), status=1)
    assert "error: Rejected 1 of 60 rows" in done.stderr


def test_the_manuals_writer_for_a_pipeline_of_ones_own_is_fused(faces, cluster, tmp_path):
    example = [sys.executable, ROOT / "examples/own_pipeline_on_flink.py", faces, tmp_path / "out"]
    subprocess.run([*example, *cluster.flags(slots=2)], check=True)
    assert sorted(record["id"][0] for record in examples(tmp_path / "out")) == list(range(60))
    (stages,) = cluster.jobs()
    (encoding,) = [s for s in stages if any("EncodeExamples" in step for step in s.steps)]
    assert_no_bulk_data([encoding])
