"""--append takes from the dataset whatever it is not given."""

import json
import math
import shlex

import pyarrow as pa
import pytest
from pyarrow import parquet

from beam_pipeline import DatasetError, UsageError, reader
from beam_pipeline.job import Config, Feature, ImageOptions, LabelOptions, Layout, convert
from tests.support.faults import run
from tests.support.growing import Pets
from tests.support.making import contents, encoded, examples, picture, write_images

TEST = ("--split", "test=100%")


class Visits(Pets):
    """Tables of numbered images, and their dataset."""

    def table(self, head, rows, first=0):
        names = [f"{number}.jpg" for number in range(first, first + len(rows))]
        path = write_images(self.source, names, 12, 12) / f"from-{first}.csv"
        path.write_text("\n".join([f"file,{head}", *map(",".join, zip(names, rows, strict=True))]))
        return path

    def create(self, head, rows, *options, is_recorded=True):
        self.convert(*options, source=self.table(head, rows))
        if not is_recorded:  # as the releases wrote it
            path = self.out / "manifest.json"
            manifest = json.loads(path.read_text())
            manifest.pop("source_options", None)
            path.write_text(json.dumps(manifest))

    def add_rows(self, head, rows, *options, status=0, first=100):
        return self.append(*options, source=self.table(head, rows, first), status=status)

    def record(self, number):
        name = f"{number}.jpg".encode()
        return next(one for one in examples(self.out) if one["filename"] == [name])


@pytest.fixture
def visits(tmp_path):
    return Visits(tmp_path)


HEAD = "x,label,patient,age"
ROWS = [f"{'ab'[n % 2]},other,p{n // 2},{n}.5" for n in range(8)]
OPTIONS = (
    *("--height", 8, "--width", 6, "--resize", "pad", "--quality", 80, "--compression", "gzip"),
    *("--label-column", "x", "--group-column", "patient", "--keep-columns", "age=years"),
)


def test_no_option_gives_what_all_options_give(tmp_path):
    short, long = Visits(tmp_path / "short"), Visits(tmp_path / "long")
    more = [f"c,other,p{n},70.0" for n in range(4)]
    for visits, options in ((long, OPTIONS), (short, ())):
        visits.create(HEAD, ROWS, *OPTIONS, "--folds", 2)
        said = visits.add_rows(HEAD, more, *options)
    assert contents(short.out, ["receipts.jsonl"]) == contents(long.out, ["receipts.jsonl"])
    assert short.manifest.classes == ("a", "b", "c") and short.record(100)["years"] == [70.0]
    splits = {
        one["filename"][0]: fold
        for fold in short.manifest.splits
        for one in examples(short.out, f"{fold}-*")
    }
    assert all(splits[b"%d.jpg" % (100 + n)] == splits[b"%d.jpg" % (2 * n)] for n in range(4))
    taken = " ".join(line for line in said.splitlines() if "Taken from the dataset" in line)
    for flag in ("--height 8", "--compression gzip", "--label-column x", "--group-column patient"):
        assert flag in taken


def test_an_option_that_contradicts_the_dataset_is_refused_even_at_its_default(visits):
    visits.create(HEAD, ROWS, *OPTIONS)
    for options, message in (
        (("--quality", 95), "quality was 80, and is now 95). Leave out --quality"),
        (("--compression", "none"), "compression was gzip"),
        (("--index",), "Leave out --index"),
        (("--layout", "float"), "layout was standard"),
    ):
        assert message in visits.add_rows(HEAD, ROWS[:2], *options, status=2)


def test_python_takes_image_options_and_a_layout_of_ones_own(visits):
    features = [
        Feature("pixels", "raw_image"),
        Feature("y", "label"),
        Feature("filename", "filename"),
    ]
    first = visits.table("label", ["a", "b"])
    image, layout = ImageOptions(height=4, width=4, color="gray"), Layout("mine", features, 1)
    convert(Config(first, visits.out, image=image, layout=layout, workers=1))
    more = visits.table("label", ["c", "b"], 2)
    with pytest.raises(UsageError, match="color was gray"):
        convert(Config(more, visits.out, image=ImageOptions(color="bgr"), append=True))
    assert convert(Config(more, visits.out, append=True, workers=1)).num_records == 4
    assert [visits.record(n)["y"] for n in range(4)] == [[1], [2], [3], [2]]
    assert len(visits.record(3)["pixels"][0]) == 16


def test_a_class_folder_joins_a_dataset_of_a_table(visits):
    visits.create("x,note", ["cat,1", "dog,2"], "--label-column", "x", "--index")
    folders = Pets(visits.top / "folders")
    folders.add("dog", 1)
    folders.add("owl", 1)
    assert "Added 2 records" in visits.append(source=folders.source)
    assert visits.manifest.classes == ("cat", "dog", "owl")
    assert len(list((visits.out / "index").iterdir())) == 2


@pytest.mark.parametrize("is_recorded", [True, False])
def test_another_column_is_never_taken_for_the_label(visits, is_recorded):
    visits.create("sick", ["0", "1", "0", "1"], is_recorded=is_recorded)
    for head, rows in (("age", ["30", "25"]), ("sex", ["0", "1"])):
        said = visits.add_rows(head, rows, *TEST, status=2)
        assert "--label-type none" in said and f"--label-column {head}" in said
    visits.add_rows("age", ["30", "25"], *TEST, "--label-type", "none")
    assert visits.manifest.splits["test"].is_unlabelled
    visits.add_rows("sick", ["0", "1", "0", "1", "1"], first=0)
    assert visits.manifest.classes == ("0", "1") and visits.record(4)["label"] == [1]
    visits.add_rows("age,sick", ["30,1"], first=200)  # by now, the column is recorded
    assert visits.record(200)["label"] == [1]


@pytest.mark.parametrize("is_recorded", [True, False])
def test_a_table_of_only_kept_columns_is_unlabelled(visits, is_recorded):
    visits.create("label,age", ["0,50", "1,60"], "--keep-columns", "age", is_recorded=is_recorded)
    visits.add_rows("age", ["30", "25"], *TEST)
    found = sorted((*one["age"], *one["label"]) for one in examples(visits.out, "test-*"))
    assert found == [(25, -1), (30, -1)] and visits.manifest.classes == ("0", "1")


def test_the_classes_own_words_show_an_unrecorded_label_column(visits):
    head = "kind,category"
    visits.create(head, ["cat,x", "dog,y"], "--label-column", "kind", is_recorded=False)
    visits.add_rows(head, ["dog,x"])
    assert visits.manifest.classes == ("cat", "dog") and visits.record(100)["label"] == [1]


def test_kept_columns_have_the_datasets_types(visits):
    head = "label,weight,length,count,code,sites"
    visits.create(head, ['a,1.5,1.5,1,007,"[1.5]"', "b,2,2,2,x,[]"], "--keep-columns", "all")
    visits.add_rows(f"{head},extra", ["a,70.0,,,12,[3],x"])
    record = visits.record(100)
    assert (record["weight"], record["code"], record["sites"]) == ([70.0], [b"12"], [3.0])
    assert math.isnan(record["length"][0]) and record["count"] == [-(2**63)]
    for row, message in (
        (
            "a,1,1,1.5,x,[]",
            "'1.5' in the column 'count', which the dataset stores as whole numbers",
        ),
        ("a,heavy,1,1,x,[]", "'heavy' in the column 'weight'"),
        ("a,1,1,1,x,4", "stores as lists of floats"),
    ):
        assert message in visits.add_rows(head, [row], first=200, status=2)


@pytest.mark.slow
@pytest.mark.parametrize("is_recorded", [True, False])
@pytest.mark.parametrize(
    ("head", "rows", "options", "new", "stored"),
    [
        ("price,n", ["1.5,1", "2.5,2"], ("--label-column", "price"), "70.0,3", [70.0]),
        ("a,b,c", ["0,1,1", "1,0,1"], ("--attributes", "c,a"), "1,1,0", [0, 1]),
        ("tags", ["x|y", "z"], ("--label-type", "tags"), "y", [0, 1, 0]),
        ("sick", ["0", "1"], (), None, [1]),
    ],
)
def test_labels_have_the_datasets_type(visits, is_recorded, head, rows, options, new, stored):
    visits.create(head, rows, *options, is_recorded=is_recorded)
    if new is None:  # by itself, a column of only 1 is an attribute
        visits.add_rows(head, ["1"], "--label-column", head)
    else:
        visits.add_rows(head, [new])
    assert visits.record(100)["label"] == stored


def test_the_choice_of_classes_holds_until_a_longer_one_is_given(visits):
    visits.create("label", ["1", "-1"], "--classes=1,-1")
    assert "'5' is not one of" in visits.add_rows("label", ["5"], status=2)
    visits.add_rows("label", ["5"], "--classes=1,-1,5")
    visits.add_rows("label", ["-1", "5"], first=200)
    assert [visits.record(n)["label"] for n in (200, 201)] == [[1], [2]]


def test_labels_that_were_left_out_stay_out(tmp_path):
    pets = Pets(tmp_path)
    pets.add("cat", 1)
    pets.add("dog", 1)
    pets.convert("--label-type", "none")
    pets.add("dog", 1)
    assert "Taken from the dataset: --label-type none" in pets.append()
    assert (pets.manifest.num_records, pets.manifest.label_type) == (3, None)


def test_coco_gives_the_kinds_that_the_dataset_has(visits):
    def coco(number):
        path = write_images(visits.source, [f"{number}.jpg"]) / f"{number}.json"
        image = {"id": number, "file_name": f"{number}.jpg", "height": 24, "width": 36}
        shape = {"bbox": [1, 1, 8, 8], "segmentation": [[1, 1, 9, 1, 9, 9]]}
        box = {"id": number, "image_id": number, "category_id": 1, **shape}
        names = [{"id": 1, "name": "cat"}]
        path.write_text(json.dumps({"images": [image], "annotations": [box], "categories": names}))
        return path

    visits.convert("--annotations", "boxes,masks", source=coco(1))
    assert "Taken from the dataset: --annotations boxes,masks" in visits.append(source=coco(2))
    assert [len(one["image/object/mask"]) for one in examples(visits.out)] == [1, 1]


def test_a_table_of_boxes_needs_the_datasets_column_of_classes(visits):
    sides = "xmin,ymin,xmax,ymax"
    visits.create(f"{sides},kind,camera", ["1,1,5,5,cat,left"], "--label-column", "kind")
    assert "no column 'kind'" in visits.add_rows(f"{sides},camera", ["1,1,5,5,left"], status=2)
    visits.add_rows(f"{sides},camera,kind", ["1,1,5,5,left,dog"])
    assert visits.manifest.box_classes == ("background", "cat", "dog")


@pytest.mark.slow
def test_the_datasets_column_overrules_the_one_that_parquet_suggests(visits):
    def write(name, first):
        images = [{"bytes": encoded(picture(n)), "path": f"{n}.jpg"} for n in (first, first + 1)]
        features = {
            "image": {"_type": "Image"},
            "label": {"_type": "ClassLabel", "names": ["animal", "plant"]},
            "fine": {"_type": "ClassLabel", "names": ["oak", "cat"]},
        }
        notes = {"huggingface": json.dumps({"info": {"features": features}})}
        columns = {"image": images, "label": [0, 1], "fine": [1, 0], "age": [7.0, first / 4]}
        parquet.write_table(pa.table(columns, metadata=notes), visits.top / name)
        return visits.top / name

    visits.convert("--label-column", "fine", "--keep-columns", "age", source=write("a.parquet", 0))
    visits.append(source=write("b.parquet", 2))
    assert visits.manifest.classes == ("oak", "cat")
    assert (visits.record(2)["label"], visits.record(3)["age"]) == ([1], [0.5])


def test_other_tools_records_are_read_by_the_datasets_features(visits):
    from tests.support.records import example, write_records

    def write(number, fine):
        named = {"filename": b"%d.jpg" % number, "image": encoded(picture(number))}
        record = example(**named, label=b"animal", fine=fine, age=number)
        return write_records(visits.top / f"{number}.tfrecord", [record])

    visits.convert("--label-column", "fine", "--keep-columns", "age", source=write(1, b"cat"))
    assert "--label-column fine" in visits.append(source=write(2, b"dog"))
    assert visits.manifest.classes == ("cat", "dog") and visits.record(2)["age"] == [2]


def test_a_changed_source_is_pointed_to_sync(visits):
    rows, split = ["a", "b"] * 4, ("--split", "train=50%,test=50%")
    visits.create("label", rows, *split)
    relabelled = visits.table("label", ["b", "a", *rows[2:]])
    assert "give --sync" in visits.convert(*split, source=relabelled, status=2)
    said = visits.convert(*split, "--seed", 1, "--overwrite", "--dry-run", source=relabelled)
    assert "change split" in said and "--sync adds and updates rows" in said
    assert "--sync" not in visits.convert(*split, "--quality", 5, source=relabelled, status=2)
    table = visits.table("label", rows)
    (visits.source / "0.jpg").write_bytes(encoded(picture(99)))
    said = visits.convert(*split, source=table, status=2)
    assert "images have since changed" in said and "give --sync" in said


def test_inspect_shows_flags_that_make_the_dataset_again(visits):
    options = (*OPTIONS, "--no-shuffle", "--split", "train=50%,test=rest", "--classes", "b,a,c d")
    visits.create(HEAD, ROWS, *options)
    flags = run("inspect", visits.out).partition("Made with:\n")[2].splitlines()[0]
    assert flags.strip() == json.loads(run("inspect", visits.out, "--json"))["options"]
    again = visits.top / "again"
    run("convert", visits.source / "from-0.csv", again, "--workers", 1, *shlex.split(flags))
    assert contents(again, ["receipts.jsonl"]) == contents(visits.out, ["receipts.jsonl"])


def test_no_path_is_recorded(visits):
    table = visits.table("label", ["a", "b"])
    secret = write_images(visits.top / "user:secret@host?signature=secret", ["0.jpg", "1.jpg"])
    (secret / "secret.txt").write_text("0.jpg 0\n1.jpg 2\n")
    labels = LabelOptions(images=secret, partition=secret / "secret.txt")
    convert(Config(table, visits.out, labels=labels, workers=1), ["--s3_secret_access_key=secret"])
    shown = run("inspect", visits.out)
    assert "and with paths for --partition" in shown
    assert "secret" not in shown + (visits.out / "manifest.json").read_text()
    assert "records no paths: --partition" in visits.add_rows("label", ["a"], "--dry-run")


def test_damaged_source_options_are_named(visits):
    visits.create("label", ["a", "b"])
    path = visits.out / "manifest.json"
    path.write_text(path.read_text().replace('"label_column": "label"', '"label_column": 5'))
    with pytest.raises(DatasetError, match="in `source_options`"):
        reader.info(visits.out)
