"""A Dask cluster whose processes have Beam, and of ours only what the job ships."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.environments import pinned
from tests.support.faults import change_rows
from tests.support.making import ROOT, cli, contents, finished_shards, free_port, start, wait_for
from tests.support.services import service


@pytest.fixture(scope="module")
def cluster(dask_python, offline):
    port, dask = free_port(), dask_python.with_name("dask")
    local = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
    options = {"env": offline, "cwd": dask_python.parent, "stderr": subprocess.DEVNULL}
    worker = [dask, "worker", f"127.0.0.1:{port}", "--nworkers", "2", "--nthreads", "1", *local]
    with (
        service([dask, "scheduler", "--port", port, *local], port, **options),
        service(worker, **options) as nanny,
    ):
        wait_for(lambda: len(workers_of(nanny)) == 2)
        yield ["--runner", "DaskRunner", "--dask_client_address", f"127.0.0.1:{port}"], nanny


def workers_of(nanny):
    return [child for child in nanny.children() if "spawn_main" in " ".join(child.cmdline())]


def test_the_same_dataset_also_when_a_worker_is_killed(job, cluster, tmp_path):
    flags, nanny = cluster
    launcher = start(*job.command(tmp_path, *flags))
    wait_for(lambda: finished_shards(tmp_path) > 3, 300, launcher)
    workers_of(nanny)[0].kill()
    assert not (tmp_path / "manifest.json").exists()
    assert launcher.wait(300) == 0, launcher.stderr.read()
    assert contents(tmp_path) == job.expected


def test_every_kind_of_annotation(annotated_job, cluster, tmp_path):
    cli(*annotated_job.command(tmp_path, *cluster[0]))
    assert contents(tmp_path) == annotated_job.expected


def test_the_callers_own_functions(own_code_job, cluster, tmp_path):
    own_code_job(tmp_path, cluster[0])


def test_tiles_of_some_classes(tiled_job, cluster, tmp_path):
    cli(*tiled_job.command(tmp_path, *cluster[0]))
    assert contents(tmp_path) == tiled_job.expected


def test_a_detached_job_finishes(job, cluster, tmp_path):
    cli(*job.command(tmp_path, *cluster[0], "--detach"))
    wait_for(lambda: not (tmp_path / ".work").exists(), 300)
    assert contents(tmp_path) == job.expected


def test_a_failure_comes_back_as_our_message(cluster, faces, tmp_path):
    source = shutil.copytree(faces.parent, tmp_path / "in") / faces.name
    (source.parent / "img_align_celeba/000002.jpg").unlink()
    done = cli("convert", source, tmp_path / "out", *cluster[0], status=1)
    assert "error: Rejected 1 of 60 rows" in done.stderr


def test_the_launcher_with_boxes(dask_python, offline, faces, tmp_path):
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache/dask-workers").symlink_to(dask_python.parents[1])
    pins = pinned("apache-beam", "dask", "distributed", "numpy")
    (dask_python.parents[1] / ".pins").write_text("\n".join(pins))
    rows = "".join(f"{i:06d}.jpg,face,{i},9,200,99\n" for i in range(1, 41))
    (tmp_path / "boxes.csv").write_text("file,class,xmin,ymin,xmax,ymax\n" + rows)
    options = ["--images", faces.parent / "img_align_celeba", "--num-shards", "3"]
    cli("convert", tmp_path / "boxes.csv", tmp_path / "local", *options)
    places = {"IMG2TFRECORD_CACHE": tmp_path / "cache", "IMG2TFRECORD_VENV": Path(sys.prefix)}
    command = [ROOT / "launch/dask.sh", tmp_path / "boxes.csv", tmp_path / "out", *options]
    subprocess.run(
        command, env={**offline, **{k: os.fspath(v) for k, v in places.items()}}, check=True
    )
    assert contents(tmp_path / "out") == contents(tmp_path / "local")


def test_append_sync_and_audit(faces, cluster, tmp_path):
    (tmp_path / "exclude.txt").write_text("000003.jpg\n000050.jpg\n")
    changed = shutil.copytree(faces.parent, tmp_path / "changed") / faces.name
    change_rows(changed)
    sync = ["--sync", "--delete", "--exclude", tmp_path / "exclude.txt"]
    for out, flags in ((tmp_path / "local", []), (tmp_path / "out", cluster[0])):
        cli("convert", faces, out, "--limit", "40", "--split", "train=75%,test=rest")
        cli("convert", faces, out, "--append", *flags)
        assert "removed 7 records" in cli("convert", changed, out, *sync, *flags).stdout
    assert contents(out) == contents(tmp_path / "local")
    assert cli("audit", out, "--json", *flags).stdout == cli("audit", out, "--json").stdout
