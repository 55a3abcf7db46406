"""--rename-classes, --only-classes and --where, from the command to the records."""

import json

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from apache_beam.testing.util import assert_that, equal_to
from pycocotools.coco import COCO

from beam_pipeline import reader
from beam_pipeline.job import LabelOptions, ReadLabels
from tests.support import scenes
from tests.support.faults import run
from tests.support.making import encoded, picture, write_images
from tests.support.records import example, write_records
from tests.support.regions import elements_by_name, pixel_boxes, records_by_name
from tests.support.trees import write_tree
from tests.support.without_beam import skip_beam

VISITS = """file,label,age,site,day
a.jpg,cat,9,north,2024-01-09
b.jpg,dog,18,south,2024-02-01
c.jpg,kitten,100,north,2023-12-31
d.jpg,cat,,N/A,2024-03-01
e.jpg,bird,45.0,south,2024-01-10
"""


@pytest.fixture(autouse=True)
def _without_beam(monkeypatch):
    skip_beam(monkeypatch)


@pytest.fixture
def visits(tmp_path):
    write_images(tmp_path / "in", [f"{name}.jpg" for name in "abcdefg"])
    (tmp_path / "in/visits.csv").write_text(VISITS)
    return tmp_path / "in/visits.csv"


def labels_of(out):
    classes = reader.info(out).classes
    return {name[0]: classes[one["label"][0]] for name, one in records_by_name(out).items()}


def masks_of(out):
    return {name: one["mask"][..., 0] for name, one in elements_by_name(out).items()}


def test_every_person_of_the_coco_sample_is_kept(samples, tmp_path):
    top = samples / "datasets/coco_tinycoco"
    run("convert", top, tmp_path, "--only-classes", "person")
    coco = COCO(top / "annotations/instances_val2017.json")
    expected = {}
    for box in coco.loadAnns(coco.getAnnIds(catIds=coco.getCatIds(["person"]))):
        x, y, width, height = box["bbox"]
        name = coco.imgs[box["image_id"]]["file_name"]
        expected.setdefault(name, []).append([x, y, x + width, y + height])
    found = {name.rpartition("/")[2]: one for name, one in records_by_name(tmp_path).items()}
    assert found.keys() == expected.keys() and sum(map(len, expected.values())) == 46
    for name, record in found.items():
        assert np.allclose([box[:4] for box in pixel_boxes(record)], expected[name], atol=0.002)
        assert set(record["image/object/class/label"]) == {1}


def test_classes_are_renamed_and_then_chosen_in_order(visits, tmp_path):
    (visits.parent / "e.jpg").unlink()  # a row that is filtered out is never read
    options = ("--rename-classes", "kitten=cat", "--only-classes", "dog,cat", "--max-bad", 0)
    run("convert", visits, tmp_path / "out", *options, "--split", "train=3,test=1")
    manifest = reader.info(tmp_path / "out")
    assert manifest.classes == ("dog", "cat") and manifest.filtered == {"--only-classes": 1}
    assert labels_of(tmp_path / "out") == {"a": "cat", "b": "dog", "c": "cat", "d": "cat"}
    assert manifest.num_rejected == 0


@pytest.mark.parametrize(
    ("options", "classes"),
    [
        (["bird=zebra"], ("zebra", "cat", "dog", "kitten")),
        (["cat=dog,dog=cat"], ("bird", "dog", "cat", "kitten")),
        (["bird=kitten"], ("cat", "dog", "kitten")),
        (["dog=pet,cat=pet"], ("bird", "pet", "kitten")),
        (["kitten=cat", "--classes", "dog,cat,bird"], ("dog", "cat", "bird")),
    ],
)
def test_the_order_of_renamed_classes(options, classes, visits, tmp_path):
    run("convert", visits, tmp_path / "out", "--rename-classes", *options)
    assert reader.info(tmp_path / "out").classes == classes
    renames = dict(item.split("=") for item in options[0].split(","))
    listed = {line[0]: line.split(",")[1] for line in VISITS.splitlines()[1:]}
    assert labels_of(tmp_path / "out") == {k: renames.get(v, v) for k, v in listed.items()}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--only-classes", "cat,dgo"], "no class 'dgo'. Did you mean 'dog'?"),
        (["--rename-classes", "Kitten=cat"], "no class 'Kitten'. Did you mean 'kitten'?"),
        (["--rename-classes", "cat=a", "--only-classes", "cat"], "Give its new name, 'a'"),
        (["--rename-classes", "cat"], "takes OLD=NEW"),
        (["--classes", "cat"], "name them with --only-classes"),
        (["--where", "agee>3"], "no column 'agee'. Did you mean 'age'?"),
        (["--where", "age>200"], "No row is left. Filtered out: 5 for --where age>200"),
        (["--where", "site>3"], "'north', which is no number"),
    ],
)
def test_refusals(options, message, visits, tmp_path):
    assert message in run("convert", visits, tmp_path / "out", *options, status=2)


@pytest.mark.parametrize(
    ("conditions", "names"),
    [
        (["age>=18"], "bce"),
        (["age!=18"], "ace"),
        (["Site!=north"], "be"),
        (["day>=2024-01-10", "label!=bird"], "bd"),
        (["filename<c"], "ab"),
    ],
)
def test_where_on_a_table(conditions, names, visits, tmp_path):
    run("convert", visits, tmp_path / "out", *(f"--where={one}" for one in conditions))
    labels, manifest = labels_of(tmp_path / "out"), reader.info(tmp_path / "out")
    assert "".join(sorted(labels)) == names and manifest.classes == tuple(
        sorted({*labels.values()})
    )
    assert sum(manifest.filtered.values()) == 5 - len(names) and "age" not in manifest.features


def test_limit_takes_from_what_is_left(visits, tmp_path):
    run("convert", visits, tmp_path / "out", "--where", "age>=18", "--limit", 2, "--no-shuffle")
    assert list(labels_of(tmp_path / "out")) == ["b", "c"]


def test_where_on_other_sources(visits, tmp_path):
    files = [encoded(picture(number)) for number in range(3)]
    features = {"label": {"names": ["cat", "dog"], "_type": "ClassLabel"}}
    table = pa.table(
        {"image": [{"bytes": file, "path": f"{n}.jpg"} for n, file in enumerate(files)]}
        | {"label": [0, 1, 1], "score": pa.array([0.1, 0.1, 0.2], pa.float32())},
        metadata={"huggingface": json.dumps({"info": {"features": features}})},
    )
    pq.write_table(table, tmp_path / "in.parquet")
    conditions = ("--where", "label=dog", "--where", "score<=0.1")
    run("convert", tmp_path / "in.parquet", tmp_path / "a", *conditions)
    assert labels_of(tmp_path / "a") == {"1": "dog"}

    records = [
        example(image=[file], label=[n], age=[10 * n], filename=[b"%d.jpg" % n])
        for n, file in enumerate(files)
    ]
    write_records(tmp_path / "in.tfrecord", records)
    run(
        "convert",
        tmp_path / "in.tfrecord",
        tmp_path / "b",
        "--where",
        "age>5",
        "--where",
        "label<2",
    )
    assert labels_of(tmp_path / "b") == {"1": "1"}
    assert "age" not in reader.info(tmp_path / "b").features

    run("convert", visits, tmp_path / "kept", "--keep-columns", "age")
    run("convert", tmp_path / "kept", tmp_path / "c", "--where", "age<20")
    assert labels_of(tmp_path / "c") == {"a": "cat", "b": "dog"}


def test_where_drops_the_lines_of_a_box_table(tmp_path):
    write_images(tmp_path, ["a.jpg", "b.jpg"])
    lines = ["a.jpg,x,1,1,9,9,0.2", "b.jpg,x,1,1,9,9,0.1", "a.jpg,y,2,2,8,8,0.9"]
    (tmp_path / "t.csv").write_text("file,class,xmin,ymin,xmax,ymax,score\n" + "\n".join(lines))
    run("convert", tmp_path / "t.csv", tmp_path / "out", "--where", "score>0.5")
    records = records_by_name(tmp_path / "out")
    assert {name: pixel_boxes(one) for name, one in records.items()} == {
        "a.jpg": [(2, 2, 8, 8, "y")]
    }


@pytest.mark.parametrize("keeps_empty", [False, True])
@pytest.mark.parametrize("form", [scenes.voc, scenes.yolo, scenes.cvat, scenes.box_table])
def test_boxes_in_any_format(form, keeps_empty, tmp_path):
    objects = scenes.scene(8)
    write_tree(tmp_path / "in", [], form(objects))
    source = next(tmp_path.glob("in/*.csv"), tmp_path / "in")
    options = ["--rename-classes", "no=other", "--only-classes", "other"]
    run("convert", source, tmp_path / "out", *options, *["--keep-empty"][:keeps_empty])
    found = {
        name.rpartition("/")[2][:-4]: scenes.objects_of(record)
        for name, record in records_by_name(tmp_path / "out").items()
    }
    expected = {
        stem: [("other", *box[1:]) for box in boxes if box[0] == "no"]
        for stem, boxes in objects.items()
    }
    assert found == {stem: boxes for stem, boxes in expected.items() if boxes or keeps_empty}
    assert reader.info(tmp_path / "out").box_classes == ("background", "other")


def test_masks_and_keypoints_go_with_their_boxes(tmp_path):
    objects = {"p": [("ant", 1, 1, 20, 20), ("bee", 30, 10, 60, 40)]}
    for name, boxes in (("all", objects["p"]), ("bees", objects["p"][1:])):
        write_tree(tmp_path / name, [], scenes.coco({"p": boxes}))
        options = ("--annotations", "masks,keypoints", "--only-classes", "bee")
        run("convert", tmp_path / name, tmp_path / f"{name}-out", *options)
    assert records_by_name(tmp_path / "all-out") == records_by_name(tmp_path / "bees-out")


def test_tags(tmp_path):
    write_images(tmp_path, ["a.jpg", "b.jpg", "c.jpg"])
    (tmp_path / "t.csv").write_text("file,tags\na.jpg,sea sky\nb.jpg,road\nc.jpg,lake sea\n")
    options = ("--rename-classes", "sea=water,lake=water", "--only-classes", "water,sky")
    run("convert", tmp_path / "t.csv", tmp_path / "out", "--label-type", "tags", *options)
    flags = {name: one["label"] for name, one in records_by_name(tmp_path / "out").items()}
    assert flags == {"a.jpg": [1, 1], "c.jpg": [1, 0]}


@pytest.mark.parametrize(
    ("options", "classes", "stored"),
    [
        (["--only-classes", "3,1"], ("background", "3", "1"), [0, 2, 0, 1, 255]),
        (
            ["--classes", "road,car,bus,tree", "--only-classes", "tree,road"],
            ("background", "tree", "road"),
            [2, 0, 0, 1, 255],
        ),
        (
            ["--classes", "road,car,bus,tree", "--rename-classes", "car=bus,road=tree"],
            ("bus", "tree"),
            [1, 0, 0, 1, 255],
        ),
        (
            [
                *("--mask-values", "0=background,1=a,2=b,3=c,255=ignore"),
                *("--rename-classes", "a=b,b=a", "--only-classes", "a"),
            ],
            ("background", "a"),
            [0, 0, 1, 0, 255],
        ),
    ],
)
def test_masks_also_when_more_are_appended(options, classes, stored, tmp_path):
    mask = scenes.png([[0, 1, 2, 3, 255]] * 2)
    for name, how in (("1.png", options), ("2.png", ["--append"])):
        write_images(tmp_path / "images", ["1.png", name], 2, 5)
        write_tree(tmp_path / "masks", [], {name: mask})
        (tmp_path / "images/1.png").write_bytes(encoded(picture(9, 2, 5), "PNG"))
        run("convert", tmp_path / "images", tmp_path / "out", "--masks", tmp_path / "masks", *how)
    assert reader.info(tmp_path / "out").mask_classes == classes
    assert [mask[0].tolist() for mask in masks_of(tmp_path / "out").values()] == [stored] * 2


def test_run_lengths_also_when_more_are_appended(tmp_path):
    objects = scenes.scene(8)
    first = dict(list(objects.items())[:5])
    for own, how in (
        (first, ["--rle", "columns", "--only-classes", "bee"]),
        (objects, ["--append"]),
    ):
        write_tree(tmp_path / "in", [], scenes.run_length_table(own, "columns"))
        run("convert", tmp_path / "in/train.csv", tmp_path / "out", *how)
    masks = masks_of(tmp_path / "out")
    for stem, boxes in objects.items():
        expected = np.zeros((scenes.HEIGHT, scenes.WIDTH), int)
        for box in boxes:
            expected[scenes.mask_of(box)] = box[0] == "bee"
        assert np.array_equal(masks[f"{stem}.jpg"], expected)


def test_updates_take_the_selection_from_the_dataset(visits, tmp_path, warnings):
    out = tmp_path / "out"
    options = ("--rename-classes", "kitten=cat", "--only-classes", "dog,cat", "--where", "age>5")
    run("convert", visits, out, *options)
    visits.write_text(VISITS + "f.jpg,kitten,7,x,\ng.jpg,dog,1,x,\n")
    run("convert", visits, out, "--append")
    assert labels_of(out) == {"a": "cat", "b": "dog", "c": "cat", "f": "cat"}

    text = visits.read_text().replace("a.jpg,cat", "a.jpg,bird").replace("kitten,100", "kitten,2")
    visits.write_text(text)
    assert "no longer give" in run("convert", visits, out, "--append", status=2)
    run("convert", visits, out, "--sync")
    assert set(labels_of(out)) == set("bcf")
    run("convert", visits, out, "--sync", "--delete")
    assert set(labels_of(out)) == set("bf")

    run("convert", visits, out, "--append", "--only-classes", "dog,cat,bird")
    run("convert", visits, out, "--sync", "--delete")
    assert labels_of(out) == {"a": "bird", "b": "dog", "e": "bird", "f": "cat"}

    more = write_images(tmp_path / "more", ["fox/1.jpg", "dog/2.jpg"], 30, 30)
    assert "give --where none" in run("convert", more, out, "--append", status=2)
    run("convert", more, out, "--append", "--where", "none")
    assert reader.info(out).num_records == 5


def test_read_labels_drops_what_is_filtered_out(visits):
    options = LabelOptions(where="age>10", rename_classes={"kitten": "cat"}, only_classes=["cat"])
    with beam.Pipeline("FnApiRunner") as pipeline:
        rows = pipeline | ReadLabels(visits, options)
        assert_that(rows | beam.Map(lambda row: (row.id, row.class_name)), equal_to([(2, "cat")]))


def test_where_does_not_hide_that_box_classes_count_from_zero(tmp_path):
    write_images(tmp_path, ["0.jpg", "1.jpg", "2.jpg"])
    lines = [f"{number}.jpg,1,1,9,9,{number},{site}" for number, site in enumerate("abb")]
    (tmp_path / "b.csv").write_text("\n".join(["file,xmin,ymin,xmax,ymax,class,site", *lines]))
    out = tmp_path / "out"
    run("convert", tmp_path / "b.csv", out, "--classes", "cat,dog,fox", "--where", "site=b")
    assert reader.info(out).splits["train"].box_counts == {"dog": 1, "fox": 1}


def test_only_classes_does_not_hide_a_number_that_classes_has_no_position_for(tmp_path):
    write_images(tmp_path, [f"{number}.jpg" for number in range(1, 5)])
    (tmp_path / "n.csv").write_text("file,label\n" + "".join(f"{n}.jpg,{n}\n" for n in range(1, 5)))
    options = ("--classes", "a,b,c,d", "--only-classes", "d,b")
    assert "'4' is not one of" in run(
        "convert", tmp_path / "n.csv", tmp_path / "out", *options, status=2
    )


def test_syncing_warns_that_a_file_may_have_moved_to_another_class(tmp_path):
    write_images(tmp_path / "in", ["cat/a.jpg", "dog/b.jpg", "dog/c.jpg"])
    run("convert", tmp_path / "in", tmp_path / "out", "--only-classes", "dog")
    (tmp_path / "in/dog/c.jpg").rename(tmp_path / "in/cat/c.jpg")
    assert "keeps its old label" in run("convert", tmp_path / "in", tmp_path / "out", "--sync")
