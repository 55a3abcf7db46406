"""Prism, Beam's own portable runner, with an external pool of workers that have only Beam."""

import shutil
import subprocess

import psutil
import pytest

from beam_pipeline.sources.read_task import LARGE_BYTES
from tests.support.archives import dataset, files_of, pack
from tests.support.making import cli, contents, finished_shards, free_port, start, wait_for
from tests.support.services import harnesses_of, service
from tests.support.stores import upload


@pytest.fixture(scope="module")
def large_table(job, tmp_path_factory):
    """The job's 20,000 images, in a table that its notes make large."""
    path = tmp_path_factory.mktemp("large") / "labels.csv"
    note = f'"{"x" * (LARGE_BYTES // 20_000)}\nand a second line"'
    rows = "".join(f"{i:06d}.jpg,class{i * i % 11},{note}\n" for i in range(20_000))
    path.write_text("file,label,note\n" + rows)
    return path


def test_the_same_dataset_as_a_local_run(job, prism, start_pool, tmp_path):
    flags, _ = start_pool(prism)
    cli(*job.command(tmp_path / "out", *flags))
    assert contents(tmp_path / "out") == job.expected


def test_every_kind_of_annotation(annotated_job, prism, start_pool, tmp_path):
    cli(*annotated_job.command(tmp_path / "out", *start_pool(prism)[0]))
    assert contents(tmp_path / "out") == annotated_job.expected


def test_the_callers_own_functions(own_code_job, prism, start_pool, tmp_path):
    own_code_job(tmp_path / "out", start_pool(prism)[0])


def test_tiles_of_some_classes(tiled_job, prism, start_pool, tmp_path):
    cli(*tiled_job.command(tmp_path / "out", *start_pool(prism)[0]))
    assert contents(tmp_path / "out") == tiled_job.expected


@pytest.mark.parametrize("name", ["in.zip", "in.tar", "in.tar.gz"])
def test_an_archive_gives_the_shards_of_its_folder(name, faces, prism, start_pool, tmp_path):
    options = ["--label-type", "none", "--num-shards", "3"]
    cli("convert", folder := faces.parent / "img_align_celeba", tmp_path / "local", *options)
    archive = pack(tmp_path / name, files_of(folder))
    cli("convert", archive, tmp_path / "out", *options, *start_pool(prism)[0])
    assert dataset(tmp_path / "out") == dataset(tmp_path / "local")


def test_a_killed_worker_fails_the_job_and_a_rerun_finishes_it(job, prism, start_pool, tmp_path):
    flags, pool = start_pool(prism)
    out = tmp_path / "out"
    launcher = start(*job.command(out, *flags))
    wait_for(lambda: finished_shards(out) > 2, 300, launcher)
    harnesses_of(pool)[0].kill()
    _, errors = launcher.communicate(timeout=300)
    assert launcher.returncode == 1 and "error: A worker died" in errors, errors
    assert "Traceback" not in errors and not (out / "manifest.json").exists()
    assert "Keeping" in cli(*job.command(out, *flags)).stderr
    assert contents(out) == job.expected


def test_a_large_label_file_in_a_bucket_is_read_there_in_parts(
    job, large_table, gs, prism, start_pool, tmp_path
):
    flags, _ = start_pool(prism)
    upload(large_table.parent, f"{gs}/prism")
    options = [*job.options, "--images", job.source.parent / "images", "--label-column", "label"]
    cli("convert", large_table, tmp_path / "local", *options)
    done = cli("convert", f"{gs}/prism/labels.csv", tmp_path / "out", *options, *flags)
    assert "Reading the labels in 9 parts, in job" in done.stderr
    assert contents(tmp_path / "out") == contents(tmp_path / "local")


def test_a_rejected_row_comes_back_as_our_message(faces, prism, start_pool, tmp_path):
    source = shutil.copytree(faces.parent, tmp_path / "in") / faces.name
    (source.parent / "img_align_celeba/000002.jpg").unlink()
    done = cli("convert", source, tmp_path / "out", *start_pool(prism)[0], status=1)
    assert "error: Rejected 1 of 60 rows" in done.stderr


def test_a_pool_without_beam_is_explained(faces, prism, start_pool, make_environment, tmp_path):
    flags, _ = start_pool(prism, make_environment("wheel"))
    errors = cli("convert", faces, tmp_path / "out", *flags, status=1).stderr
    assert "error: No worker reached the runner" in errors and "with Apache Beam 2." in errors
    assert not (tmp_path / "out/.work/running.json").exists()


def test_a_worker_without_our_package_names_it(faces, prism, only_beam, offline, tmp_path):
    command = [only_beam, "-m", "apache_beam.runners.worker.worker_pool_main"]
    variables = {**offline, "PATH": str(only_beam.parent)}
    options = {"env": variables, "cwd": tmp_path, "stderr": subprocess.DEVNULL}
    with service([*command, "--service_port", port := free_port()], port, **options):
        flags = f"--runner PortableRunner --job_endpoint localhost:{prism}"
        flags += f" --environment_type EXTERNAL --environment_config localhost:{port}"
        errors = cli("convert", faces, tmp_path / "out", *flags.split(), status=1).stderr
    assert "error: A worker's Python lacks the module beam_pipeline" in errors


def test_prism_as_beam_starts_it(faces, prism, programs, tmp_path):
    flags = ["--runner", "PrismRunner", "--prism_location", programs / "prism"]
    cli("convert", faces, tmp_path / "out", "--num-shards", "3", *flags)
    cli("convert", faces, tmp_path / "local", "--num-shards", "3")
    assert contents(tmp_path / "out") == contents(tmp_path / "local")


def test_the_death_of_our_own_prism_ends_the_job_and_frees_the_folder(
    job, prism, programs, tmp_path
):
    flags = ["--runner", "PrismRunner", "--prism_location", programs / "prism"]
    launcher = start(*job.command(tmp_path, *flags))
    wait_for(lambda: finished_shards(tmp_path), 300, launcher)
    (ours,) = [one for one in psutil.Process(launcher.pid).children() if one.name() == "prism"]
    ours.kill()
    _, errors = launcher.communicate(timeout=120)
    assert launcher.returncode == 1 and "Prism's process has ended" in errors, errors
    assert "Traceback" not in errors and not (tmp_path / ".work/running.json").exists()


def test_audit(faces, prism, start_pool, tmp_path):
    cli("convert", faces, out := tmp_path / "out", "--num-shards", "3")
    flags = [*start_pool(prism)[0], "--temp_location", tmp_path / "shared"]
    assert cli("audit", out, "--json", *flags).stdout == cli("audit", out, "--json").stdout
    assert not any((tmp_path / "shared").iterdir())
