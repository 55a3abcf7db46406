"""The one list of split words and the one list of mask words."""

import pytest

from beam_pipeline.core import vocabulary
from beam_pipeline.core.names import split_name
from tests.support.making import rows_of
from tests.support.trees import write_tree


@pytest.mark.parametrize(
    ("word", "purpose", "stored", "is_plain"),
    [
        ("training", "train", "training", True),
        ("val", "validation", "validation", True),
        ("valid", "validation", "validation", True),
        ("dev", "validation", "dev", False),
        ("eval", "test", "eval", False),
        ("holdout", None, "holdout", False),
    ],
)
def test_a_split_word_means_the_same_in_every_kind_of_name(word, purpose, stored, is_plain):
    assert vocabulary.is_split_word(word)
    assert vocabulary.is_split_cell(word)
    assert vocabulary.parse_split_folder(f"Seg_{word.upper()}2017") == ("seg_", word)
    assert vocabulary.split_purpose(word) == purpose
    assert vocabulary.split_purpose_of_path(f"data/{word}-00001") == purpose
    assert vocabulary.is_plain_split_word(word) == is_plain
    assert split_name(word, "here") == stored


@pytest.mark.parametrize(
    ("source", "files", "stored"),
    [
        ("", {}, "dev"),
        ("a.csv", {"a.csv": "file,label,x\ntrain/a/1.jpg,a,train\ndev/a/1.jpg,a,dev\n"}, "dev"),
        (
            "",
            {f"{top}/metadata.csv": "file_name,label\na/1.jpg,a\n" for top in ("train", "dev")},
            "validation",
        ),
    ],
    ids=["class folders", "a table's column", "Hugging Face's folders"],
)
def test_dev_is_a_split_in_each_source_and_keeps_its_released_name(tmp_path, source, files, stored):
    write_tree(tmp_path, ["train/a/1.jpg", "dev/a/1.jpg"], files)
    assert {split for *_, split in rows_of(tmp_path / source)} == {"train", stored}
    assert vocabulary.split_purpose(stored) == "validation"


@pytest.mark.parametrize("word", ["device", "trains", "contest", ""])
def test_other_words_name_no_split(word):
    assert not vocabulary.is_split_word(word)
    assert not vocabulary.is_split_cell(word)
    assert vocabulary.parse_split_folder(word) is None
    assert vocabulary.split_purpose_of_path(word) is None


@pytest.mark.parametrize(
    ("name", "in_path", "in_column", "in_feature"),
    [
        ("masks", True, True, True),
        ("segmentation", True, True, True),
        ("gt", True, True, False),
        ("lungmask", True, True, False),
        ("trimap", True, False, False),
        ("target", False, True, False),
        ("depthlabel", False, False, False),
        ("image", False, False, False),
    ],
)
def test_where_a_mask_word_counts(name, in_path, in_column, in_feature):
    assert vocabulary.has_mask_word(name) == in_path
    assert vocabulary.is_mask_column(name) == in_column
    assert vocabulary.is_mask_feature(name) == in_feature
