import json

import pytest

from beam_pipeline import DatasetError
from beam_pipeline.core.manifest import dump_manifest, parse_manifest
from tests.support.making import ROOT

TEXT = min((ROOT / "tests/data").rglob("manifest.json")).read_bytes()


def edited(change):
    change(data := json.loads(TEXT))
    return parse_manifest(json.dumps(data).encode(), "manifest.json")


def test_a_manifest_is_written_as_it_was_read():
    assert dump_manifest(parse_manifest(TEXT, "")) == TEXT


def test_a_key_with_a_default_may_be_missing_and_an_unknown_one_is_ignored():
    whole = parse_manifest(TEXT, "")
    assert edited(lambda data: data.pop("checksum_algorithm")) == whole
    assert edited(lambda data: data.update(from_the_future=1)) == whole


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data.pop("classes"), "damaged.*`classes`"),
        (lambda data: data["splits"]["train"].update(num_records="3"), "damaged.*num_records"),
        (lambda data: data.update(format_version="one"), "damaged.*format_version"),
        (lambda data: data.update(format_version=99, splits=None), "Upgrade"),
        (lambda data: data.update(num_rejected=-1), "damaged.*num_rejected"),
        (lambda data: data["splits"]["train"].update(num_records=10**400), "num_records"),
        (lambda data: data["splits"]["train"]["shards"].clear(), "not the sum"),
        (lambda data: data.update(splits={}), "`splits` is empty"),
        (lambda data: data.update(compression="zip"), "`compression` is 'zip'"),
        (lambda data: data["files"].append("receipts.jsonl"), "a file twice"),
        (lambda data: data["settings"].update(height="tall"), "`settings`, --height"),
        (lambda data: data["settings"].update(seed=[[[1]]]), "`settings`"),
        (lambda data: data["features"].pop("image"), "exactly one image"),
        (lambda data: data["features"]["image"].update(shape=[3]), "feature 'image'"),
        (lambda data: data["features"]["label"].update(dtype="int"), "feature 'label'"),
        (lambda data: data["features"]["label"].update(shape=[-1]), "feature 'label'"),
    ],
)
def test_a_damaged_manifest_names_its_key(change, message):
    with pytest.raises(DatasetError, match=message):
        edited(change)


@pytest.mark.parametrize("text", [b"[" * 100_000, b'{"a":' + b"9" * 5000 + b"}", b"\xff", b""])
def test_what_json_cannot_parse(text):
    with pytest.raises(DatasetError, match=r"manifest\.json is (damaged|not valid JSON)"):
        parse_manifest(text, "manifest.json")
