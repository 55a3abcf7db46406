"""Converting from a zip and from Parquet."""

import shlex
import shutil
import zipfile
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

from benchmarks import data
from benchmarks.bench import OURS, PRODUCT, REFERENCE, Bench, Row, Work, cost
from benchmarks.stores import slow_store

_PARQUET_BYTES = 5 * 10**9


def _zipped(work: Work) -> Path:
    if not (path := work.data / "images.zip").exists():
        with zipfile.ZipFile(draft := path.with_suffix(".part"), "w", zipfile.ZIP_DEFLATED) as zip:
            for image in sorted((work.data / "images").iterdir()):
                zip.write(image, f"images/{image.name}")
        draft.rename(path)
    return path


def zips(bench: Bench) -> Iterator[Row]:
    work = bench.faces(202_599)
    archive, unpacked = _zipped(work), bench.out / "unzipped"

    def command(images: Path) -> list[object]:
        return work.command(OURS, bench.out / "records", *REFERENCE, "--images", images)

    steps = (["unzip", "-q", archive, "-d", unpacked], command(unpacked / "images"))
    script = " && ".join(shlex.join(map(str, step)) for step in (["mkdir", bench.out], *steps))
    commands = {"loose": command(work.data / "images"), "zip": command(archive)}
    runs = bench.in_turn({**commands, "unzip": ["sh", "-c", script]}, work.data, agree=True)
    loose, ours, first = runs.values()
    ratio = f"{ours.seconds / loose.seconds:.2f}× the {loose.seconds:.1f} s from loose files"
    yield "202,599 faces from a zip", f"{cost(ours)}: {ratio}"
    yield "Unzipping them first", f"{first.seconds:.1f} s: {first.seconds / ours.seconds:.2f}× that"


def stored_zips(bench: Bench) -> Iterator[Row]:
    work = bench.faces(40_000)
    _zipped(work)
    with slow_store(work.data):
        for scheme in ("s3", "gs"):
            rates = []
            for name in ("images.zip", "images"):
                options = ("--images", f"{scheme}://bucket/{name}", "--workers", 1)
                command = work.command(OURS, bench.out, *options)
                command.remove("--no-shuffle")
                rates.append(40_000 / bench.once(command).seconds)
            result = f"{rates[0]:,.0f} images a second against {rates[1]:,.0f} from loose objects"
            yield f"One worker on a zip in {scheme}://, shuffled, with 20 ms a read", result


def _as_parquet(work: Work, files: int) -> Path:
    """The faces as Hugging Face publishes them, and beside that as a table of loose files."""
    if not (folder := work.data / "parquet").exists():
        images = sorted((work.data / "images").iterdir())
        labels = [number % 10 for number in range(len(images))]
        lines = (f"{image.name},{label}\n" for image, label in zip(images, labels, strict=True))
        (work.data / "classes.csv").write_text("file,label\n" + "".join(lines))
        (draft := work.data / "parquet.part").mkdir(exist_ok=True)
        size = len(images) // files
        for number in range(files):
            rows = slice(number * size, (number + 1) * size)
            cells = [{"bytes": path.read_bytes(), "path": path.name} for path in images[rows]]
            table = pa.table({"image": cells, "label": labels[rows]})
            path = draft / f"train-{number:05}-of-{files:05}.parquet"
            # The faces repeat, which a dictionary would turn into an unusually small file.
            parquet.write_table(table, path, row_group_size=1000, use_dictionary=False)
        draft.rename(folder)
    return folder


def parquet_faces(bench: Bench) -> Iterator[Row]:
    work = bench.faces(100_000)
    options = (bench.out, "--height", 128, "--width", 96, "--encoding", "raw", "--workers", 2)
    packed = [*PRODUCT, "convert", _as_parquet(work, 10), *options]
    loose = [*PRODUCT, "convert", work.data / "classes.csv", *options]
    runs = bench.in_turn({"loose": loose, "parquet": packed}, work.data, agree=True)
    seconds, ours = runs["loose"].seconds, runs["parquet"]
    ratio = f"{ours.seconds / seconds:.2f}× the {seconds:.1f} s from loose files"
    yield "100,000 faces from ten Parquet files", f"{cost(ours)}: {ratio}"
    yield "The launcher's CPU time for those", f"{ours.own_seconds:.1f} s"
    yield "With `--limit 100`", cost(bench.once([*packed, "--limit", 100]))


def parquets(bench: Bench) -> Iterator[Row]:
    photos = data.photos(bench.folder, 4000, 1024, 768, 100)
    files = [path.read_bytes() for path in sorted((photos / "images").iterdir())[:100]]
    images = [{"bytes": file, "path": None} for file in files]
    rows = pa.table({"image": images, "label": [n % 10 for n in range(len(files))]})
    table = pa.concat_tables([rows] * (_PARQUET_BYTES // sum(map(len, files)) + 1))
    (folder := bench.folder / "parquet").mkdir(exist_ok=True)
    path = folder / "train.parquet"
    parquet.write_table(table, path, row_group_size=len(table), use_dictionary=False)
    options = ("--height", 224, "--width", 224, "--workers", 2)
    run = bench.once([*PRODUCT, "convert", path, bench.out, *options])
    size = path.stat().st_size / 1e9
    shutil.rmtree(folder)
    yield f"{len(table):,} photos in one Parquet row group of {size:.1f} GB, to 224×224", cost(run)
