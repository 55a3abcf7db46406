"""Every command works on Windows and with the choices for macOS, and gives what Linux gives."""

import json
import shutil

import pytest

from tests.support.making import cli, contents, examples, write_images

pytestmark = pytest.mark.slow

# The order of these differs by case and by locale, and cp1252 lacks the last.
NAMES = [
    f"{kind}/{stem}.jpg"
    for kind in ("Zebra", "ant", "émeu", "猫")
    for stem in ("B", "a", "a 1", "a_1", "10", "9")
]
OPTIONS = ["--split", "train=70%,test=30%", "--height", 16, "--width", 16]


def dataset(folder):
    """All files but the one with the signatures of the input files, which are each system's own."""
    return contents(folder, without=["receipts.jsonl"])


def test_the_demo(windows, tmp_path):
    output = windows.cli("demo", cwd=tmp_path).stdout
    assert "OK: 1,200 records" in output and "images (64, 128, 96, 3) labels (64, 5)" in output


def test_convert_sync_and_the_tools(system, tmp_path):
    pets, out, linux = write_images(tmp_path / "pets", NAMES), tmp_path / "out", tmp_path / "linux"
    system.cli("convert", pets, out, *OPTIONS)
    cli("convert", pets, linux, *OPTIONS)
    assert dataset(out) == dataset(linux)

    (pets / "ant/9.jpg").rename(pets / "猫/moved.jpg")
    (pets / "Zebra/a.jpg").unlink()
    write_images(pets, ["ant/new.png"], height=30)
    system.cli("convert", pets, out, "--sync", "--delete")
    cli("convert", pets, linux, "--sync", "--delete")
    assert dataset(out) == dataset(linux)

    assert "OK: 24 records" in system.cli("verify", out, "--decode").stdout
    assert "\\u732b" in system.cli("inspect", out, PYTHONIOENCODING="cp437").stdout
    audits = [run("audit", out, "--json", "--fail-on", "none") for run in (system.cli, cli)]
    assert json.loads(audits[0].stdout) == json.loads(audits[1].stdout)
    system.cli("extract", out, tmp_path / "extracted")
    cli("extract", out, tmp_path / "extracted-on-linux")
    assert contents(tmp_path / "extracted") == contents(tmp_path / "extracted-on-linux")

    code = (
        "import json, sys; from beam_pipeline import reader\n"
        "records = reader.data_source(sys.argv[1], 'test')\n"
        "print(json.dumps([[one['filename'].decode(), int(one['label'])] for one in records]))"
    )
    expected = [[one["filename"][0].decode(), one["label"][0]] for one in examples(linux, "test-*")]
    assert json.loads(system.python("-c", code, out).stdout) == expected


def test_a_zip(system, tmp_path):
    pets = write_images(tmp_path / "pets", NAMES)
    shutil.make_archive(tmp_path / "pets", "zip", tmp_path, "pets")
    system.cli("convert", tmp_path / "pets.zip/pets", tmp_path / "out", *OPTIONS)
    cli("convert", pets, tmp_path / "linux", *OPTIONS)
    assert examples(tmp_path / "out") == examples(tmp_path / "linux")


def test_help_on_a_console_that_has_only_ascii(system):
    assert "--height" in system.cli("convert", "--help", PYTHONIOENCODING="ascii").stdout
