"""Drives, shares, backslashes, case, reserved names and open files, under Wine."""

import json
from pathlib import Path

import pytest

from tests.support import scenes
from tests.support.making import cli, contents, encoded, examples, picture, write_images
from tests.support.records import example, write_records
from tests.support.trees import write_tree

pytestmark = pytest.mark.slow

NAMES = [f"{kind}/{i}.jpg" for kind in ("cat", "dog") for i in range(3)]

# One process converts many sources, and without Beam, whose import takes long under Wine.
CONVERT_ALL = """
import json, sys, types
from beam_pipeline.job import convert
from tests.support.without_beam import skip_beam

skip_beam(types.SimpleNamespace(setattr=setattr))
for source, output, options in json.loads(sys.argv[1]):
    convert(source, output, **options)
"""


def convert_all(system, jobs, cwd):
    return system.python("-c", CONVERT_ALL, json.dumps(jobs), cwd=cwd)


def shards(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.tfrecord")}


def test_every_way_to_write_a_path(windows, tmp_path):
    drive, share = write_images(tmp_path / "drive", NAMES), write_images(tmp_path / "share", NAMES)
    deep = write_images(tmp_path / ("long" * 40) / ("deep" * 40), NAMES)
    pets = write_images(tmp_path / "My Pets", NAMES)
    windows.mount("p:", drive)
    windows.mount("unc/server/share", share)
    sources = [
        *(
            "P:\\",
            "p:/",
            "\\\\server\\share",
            "//server/share/",
            ".\\my pets\\",
            windows.path(deep),
        ),
        *(f"\\\\?\\{windows.path(pets)}", f"file:///Z:{pets}", str(pets).replace("/", "\\")),
    ]
    convert_all(windows, [[one, f"out\\{i}", {}] for i, one in enumerate(sources)], tmp_path)
    cli("convert", pets, tmp_path / "linux")
    for i, source in enumerate(sources):
        assert shards(tmp_path / f"out/{i}") == shards(tmp_path / "linux") != {}, source


def test_outputs_on_a_drive_on_a_share_and_with_a_long_path(windows, tmp_path):
    cli("convert", write_images(tmp_path / "pets", NAMES), tmp_path / "linux")
    for name, folder in (("p:", "drive"), ("unc/server/share", "share")):
        (tmp_path / folder).mkdir()
        windows.mount(name, tmp_path / folder)
    deep = f"{'long' * 40}/{'deep' * 40}"
    outputs = {"P:\\": "drive", "\\\\server\\share\\a": "share/a", deep: deep}
    convert_all(windows, [["pets", output, {}] for output in outputs], tmp_path)
    for folder in outputs.values():
        assert shards(tmp_path / folder) == shards(tmp_path / "linux"), folder
    assert "OK: 6 records" in windows.cli("verify", "P:\\train-*").stdout


def test_an_output_within_the_source_is_no_class_in_any_case(windows, tmp_path):
    pets = write_images(tmp_path / "pets", NAMES)
    cli("convert", pets, tmp_path / "linux")
    write_images(pets, ["out/preview.png"])
    convert_all(windows, [["pets", "PETS\\Out", {}]], tmp_path)
    assert shards(pets / "out") == shards(tmp_path / "linux")


def test_a_drive_that_does_not_exist(windows, tmp_path):
    pets = write_images(tmp_path / "pets", NAMES)
    assert (
        "Cannot make the folder Q:/out" in windows.cli("convert", pets, "Q:\\out", status=1).stderr
    )


def test_formats_give_the_records_of_linux(windows, macos, tmp_path):
    objects = scenes.scene()
    makers = (scenes.voc, scenes.yolo, scenes.coco, scenes.labelme, scenes.cvat, scenes.imagefolder)
    for make in makers:
        write_tree(tmp_path / make.__name__, [], make(objects))
    scenes.everything(tmp_path / "masked")
    write_images(tmp_path / "table/photos", NAMES)
    lines = [f"photos\\{name.replace('/', chr(92))},{name[:3]}" for name in NAMES]
    (tmp_path / "table/labels.csv").write_bytes("\r\n".join(["file,label", *lines]).encode())
    options = {"encoding": "png"}
    sources = {make.__name__: options for make in makers} | {"table/labels.csv": options}

    def jobs(output, masks):
        masked = ["masked", f"{output}/masked", options | {"masks": masks}]
        return [
            masked,
            *([one, f"{output}/{Path(one).stem}", given] for one, given in sources.items()),
        ]

    on_windows = convert_all(windows, jobs("windows", "Masked\\TRUTH"), tmp_path)
    on_linux = convert_all(macos, jobs("linux", "masked/truth"), tmp_path)
    assert on_windows.stderr == on_linux.stderr
    for folder in (tmp_path / "linux").iterdir():
        assert examples(tmp_path / "windows" / folder.name) == examples(folder) != [], folder.name


def test_a_source_of_your_own_stores_forward_slashes(windows, tmp_path):
    write_images(tmp_path / "pets", NAMES)
    code = (
        "from pathlib import Path\n"
        "from beam_pipeline.job import Row, convert\n"
        "files = sorted(Path('pets').glob('*/*.jpg'))\n"
        "convert([Row(file, file.parent.name) for file in files], 'out', images='.', workers=1)\n"
    )
    windows.python("-c", code, cwd=tmp_path)
    stored = sorted(one["filename"][0].decode() for one in examples(tmp_path / "out"))
    assert stored == [f"pets/{name}" for name in NAMES]


def test_extract_gives_every_record_a_file_that_windows_can_hold(windows, tmp_path):
    wanted = {
        "aux.jpg": "aux_.jpg",
        "con/COM1.jpg": "con_/COM1_.jpg",
        "a:b?.jpg": "a_b_.jpg",
        "a_b_.jpg": "a_b_~2.jpg",
        "dots./x.jpg": "dots_/x.jpg",
        "C:\\up\\..\\y.jpg": "C_/up/y.jpg",
        "Cat.jpg": "Cat.jpg",
        "cat.jpg": "cat~2.jpg",
    }
    images = [encoded(picture(seed)) for seed in range(len(wanted))]
    records = [
        example(**{"image/encoded": [image], "image/filename": [name.encode()]})
        for name, image in zip(wanted, images, strict=True)
    ]
    write_records(tmp_path / "a.tfrecord", records)
    windows.cli("extract", "a.tfrecord", "out", cwd=tmp_path)
    files = [tmp_path / "out/images" / name for name in wanted.values()]
    assert [file.read_bytes() for file in files] == images


def test_a_shard_that_a_reader_has_open_is_named_and_the_next_run_replaces_it(windows, tmp_path):
    pets, out = write_images(tmp_path / "pets", NAMES), tmp_path / "out"
    cli("convert", pets, out)
    (shard,) = out.glob("*.tfrecord")
    code = "import sys; file = open(sys.argv[1]); print('open', flush=True); input()"
    holder = windows.start_python("-c", code, shard)
    assert holder.stdout.readline().strip() == "open"
    options = ["--overwrite", "--encoding", "raw"]
    errors = windows.cli("convert", pets, out, *options, status=1).stderr
    holder.communicate("\n")
    assert shard.name in errors and "If another program has it open, close that" in errors
    windows.cli("convert", pets, out, *options)
    cli("convert", pets, tmp_path / "linux", *options)
    assert contents(out, ["receipts.jsonl"]) == contents(tmp_path / "linux", ["receipts.jsonl"])


def test_quoted_words_come_through_cmd(windows, tmp_path):
    words = ["plain,a=1", "two words", "age>=18", "a&b|c", "it's", 'say "hi"', "C:\\My Data\\", ""]
    (tmp_path / "echo.py").write_text("import json, sys; print(json.dumps(sys.argv[1:]))")
    code = (
        "import json, subprocess, sys\n"
        "from beam_pipeline.core.system import shell\n"
        "words = [sys.executable, 'echo.py', *json.loads(sys.argv[1])]\n"
        "subprocess.run(shell.join(words), shell=True)"
    )
    assert json.loads(windows.python("-c", code, json.dumps(words), cwd=tmp_path).stdout) == words


def test_a_file_of_the_user_is_not_replaced_under_another_case(windows, tmp_path):
    pets, out = write_images(tmp_path / "pets", NAMES), tmp_path / "out"
    write_tree(out, [], {"Features.json": "mine"})
    assert "has Features.json, which" in windows.cli("convert", pets, out, status=2).stderr
    assert (out / "Features.json").read_text() == "mine"


def test_yolo_paths_as_windows_users_write_them(windows, tmp_path):
    files = {"labels/train/a.txt": "0 0.5 0.5 0.5 0.5", "data.yaml": "train: images/train\nnc: 1"}
    real = write_tree(tmp_path / "drive/real", ["images/train/a.jpg"], files)
    cli("convert", real, tmp_path / "linux")
    windows.mount("p:", tmp_path / "drive")
    write_tree(tmp_path / "decoy", ["images/train/other.jpg"], {"labels/train/other.txt": ""})
    settings = {
        "decoy/data.yaml": "path: P:\\real\ntrain: images\\train\nnc: 1",
        "drive/up.yaml": "path: ..\\..\\REAL\ntrain: Images\\TRAIN\nnc: 1",
        "drive/real/listed.yaml": "train: list.txt\nnc: 1",
        "drive/real/list.txt": "p:\\real\\images\\Train\\a.jpg",
        "drive/real/upper.yaml": "train: upper.txt\nnc: 1",
        "drive/real/upper.txt": "images/train/A.JPG",
    }
    write_tree(tmp_path, [], settings)
    sources = ["decoy\\data.yaml", "P:\\up.yaml", "P:\\real\\listed.yaml", "P:\\real\\upper.yaml"]
    convert_all(windows, [[one, f"out/{i}", {}] for i, one in enumerate(sources)], tmp_path)
    for i in range(3):
        assert shards(tmp_path / f"out/{i}") == shards(tmp_path / "linux"), sources[i]
    assert examples(tmp_path / "out/3")[0]["image/object/bbox/xmin"] == [0.25]
