import json
import pickle

import numpy as np
import pytest

from beam_pipeline import UsageError
from tests.support.archives import dataset, pack, reasons, run
from tests.support.making import encoded, examples, listing_of, picture, rows_of
from tests.support.scenes import png, records_of, unpng

JPEG, PNG = encoded(picture(0)), encoded(picture(1), "PNG")


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_shards_with_classes_captions_and_further_fields(tmp_path):
    def sample(key, picture, label):
        facts = json.dumps({"width": 5, "url": f"u{label}"}).encode()
        fields = {"cls": b"%d\n" % label, "txt": b"A thing.", "json": facts}
        fields["pkl"] = pickle.dumps(Trap(tmp_path / "sprung"))
        return {f"{key}.{field}": data for field, data in (picture | fields).items()}

    for ending in ("tar", "tar.gz"):
        top = tmp_path / ending
        pack(
            top / f"x-train-000.{ending}",
            sample("b", {"jpg": JPEG}, 1) | sample("a", {"png": PNG}, 0),
        )
        pack(top / f"x-test-000.{ending}", sample("b", {"jpg": JPEG}, 2))
        run(top, top / "out", shards={"shuffle": False}, keep_columns=["json.url=url"])
    keys = ("filename", "image", "label", "caption", "url")
    assert [[one[key][0] for key in keys] for one in examples(top / "out")] == [
        [b"b.jpg", JPEG, 2, b"A thing.", b"u2"],
        [b"b.jpg", JPEG, 1, b"A thing.", b"u1"],
        [b"a.png", PNG, 0, b"A thing.", b"u0"],
    ]
    assert dataset(top / "out") == dataset(tmp_path / "tar/out")
    assert "Unused fields: pkl." in listing_of(tmp_path / "tar/x-train-*").catalog.source_summary
    assert not (tmp_path / "sprung").exists()


def test_numbers_in_json_are_no_labels_unless_named_so(tmp_path):
    def shard(**facts):
        return pack(tmp_path / "0.tar", {"s/1.jpg": JPEG, "s/1.json": json.dumps(facts).encode()})

    assert rows_of(shard(width=3, height=4)) == [("s/1.jpg", None, None)]
    assert rows_of(shard(width=3, label="cat")) == [("s/1.jpg", "cat", None)]


def test_a_second_picture_is_a_mask_only_by_its_name(tmp_path):
    mask = png(np.full((24, 36), 3))
    path = pack(tmp_path / "0.tar", {"1.jpg": JPEG, "1.seg.png": mask, "1.cls": b"0"})
    (record,) = records_of(path, format="webdataset").values()
    assert unpng(record["image/segmentation/class/encoded"][0]).min() == 3
    with pytest.raises(UsageError, match="--image-column"):
        rows_of(pack(path, {"1.jpg": JPEG, "1.png": mask, "1.cls": b"0"}))


def test_incomplete_samples_are_rejected_rows(tmp_path):
    files = {"1.jpg": JPEG, "1.cls": b"0", "2.cls": b"1", "3.jpg": JPEG}
    files |= {"4.jpg": JPEG, "4.cls": b"1", "4.json": b"{"}
    assert run(pack(tmp_path / "0.tar", files), tmp_path / "out", max_bad=3).num_records == 1
    found = reasons(tmp_path / "out")
    assert "no image" in found["2.jpg"] and "'cls' is empty" in found["3.jpg"]
    assert "its .json: it is malformed" in found["4.jpg"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ([("1.jpg", JPEG), ("1.cls", b"0"), ("1.cls", b"1")], "'1.cls' twice"),
        (
            [("1.jpg", JPEG), ("1.txt", b"Car 0.0 0 -1.5 587 173 614 200")],
            "an annotation file each",
        ),
    ],
)
def test_what_is_no_webdataset_is_refused(files, message, tmp_path):
    with pytest.raises(UsageError, match=message):
        rows_of(pack(tmp_path / "0.tar", files))


def test_keys_with_dots_are_refused(tmp_path):
    pairs = ({f"img.{n}.jpg": JPEG, f"img.{n}.cls": b"1"} for n in range(4))
    pack(tmp_path / "a.tar", {name: data for pair in pairs for name, data in pair.items()})
    with pytest.raises(UsageError, match="first dot"):
        listing_of(tmp_path / "a.tar")


@pytest.mark.parametrize("label", ["txt", "cls", "json"])
@pytest.mark.parametrize(
    ("keys", "named"),
    [
        (["a", "b", "22.05", "22.06"], "22.05.jpg"),
        (["a", "b", "c", "mix 2.0 final"], "mix 2.0 final.jpg"),
        (["a.rf.1f", "b.rf.2e"], "a.rf.1f"),
        (["v1.01", "v1.02"], "v1.01"),
    ],
)
def test_a_refusal_for_dots_names_a_real_member(keys, named, label, tmp_path):
    files = {}
    for key in keys:
        files |= {f"{key}.jpg": JPEG, f"{key}.{label}": b"1" if label == "cls" else b'"A cat."'}
    pack(tmp_path / "shard-0.tar", files)
    with pytest.raises(UsageError, match=f"has dots within its names, as in '{named}"):
        listing_of(tmp_path)


@pytest.mark.parametrize("keys", ["1", "12"])
def test_roles_that_all_samples_have_are_no_dotted_keys(keys, tmp_path):
    fields = {"left.jpg": JPEG, "left.json": b"{}", "right.jpg": JPEG, "cls": b"0"}
    pack(tmp_path / "0.tar", {f"{k}.{f}": data for k in keys for f, data in fields.items()})
    names = listing_of(tmp_path, image_column="left.jpg").filenames
    assert names == [f"{key}.left.jpg" for key in keys]


def test_the_field_image_holds_any_format(tmp_path):
    files = {"1.image": JPEG, "1.cls": b"0", "2.image": PNG, "2.cls": b"1", "LICENSE": b"x"}
    run(path := pack(tmp_path / "0.tar", files), tmp_path / "out", shards={"shuffle": False})
    found = [(one["image"][0], one["label"][0]) for one in examples(tmp_path / "out")]
    assert found == [(JPEG, 0), (PNG, 1)]
    summary = listing_of(path).catalog.source_summary
    assert "Not used, since they belong to no sample: LICENSE." in summary


def test_the_field_image_gives_way_to_a_jpg_but_not_to_a_mask(tmp_path):
    path = pack(tmp_path / "0.tar", {"1.image": PNG, "1.jpg": JPEG, "1.cls": b"0"})
    listing = listing_of(path)
    assert listing.filenames == ["1.jpg"]
    assert "Unused fields: image." in listing.catalog.source_summary
    assert listing_of(path, image_column="image").filenames == ["1.image"]
    pack(path, {"1.image": JPEG, "1.seg.png": png(np.zeros((24, 36))), "1.cls": b"0"})
    assert listing_of(path).filenames == ["1.image"]


def test_a_shard_of_only_the_class_1_has_a_class_and_no_flag(tmp_path):
    path = pack(tmp_path / "0.tar", {"a.jpg": JPEG, "a.cls": b"1", "b.jpg": JPEG, "b.cls": b"1"})
    listing = listing_of(path)
    assert (listing.catalog.classes, listing.labels) == (("0", "1"), [1, 1])


def test_a_declared_size_that_does_not_fit_its_boxes_image_is_rejected(tmp_path):
    files = {}
    for key, (width, height) in {"a": (36, 24), "b": (72, 48)}.items():
        facts = {"width": width, "height": height, "bbox": [[4, 2, 8, 8]], "label": ["cat"]}
        files |= {f"{key}.jpg": JPEG, f"{key}.json": json.dumps(facts).encode()}
    assert run(pack(tmp_path / "0.tar", files), tmp_path / "out", max_bad=1).num_records == 1
    assert list(reasons(tmp_path / "out")) == ["b.jpg"]
