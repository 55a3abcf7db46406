import pytest

from beam_pipeline import UsageError
from beam_pipeline.fields.record_format import record_format
from beam_pipeline.fields.schema import Schema
from beam_pipeline.job import (
    Config,
    Feature,
    ImageOptions,
    LabelOptions,
    Layout,
    ShardOptions,
    SourceInfo,
)

CLASSES = Schema.of(SourceInfo(label_type="class", names=["a", "b", "c"]))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ImageOptions(height=8), "go together"),
        (lambda: ImageOptions(height=0, width=1), "--height is '0'"),
        (lambda: ImageOptions(resize="crop"), "need --height"),
        (lambda: ImageOptions(color="grey"), "Did you mean 'gray'"),
        (lambda: ImageOptions(color="bgr", encoding="png"), "raw pixels"),
        (lambda: ShardOptions(num_shards=2, records_per_shard=2), "not both"),
        (lambda: ShardOptions(index=True, compression="gzip"), "--index"),
        (lambda: LabelOptions(attributes="a,b"), "list of names"),
        (lambda: LabelOptions(classes=["a", "a"]), "twice"),
        (lambda: LabelOptions(text_encoding="klingon"), "unknown"),
        (lambda: Config("a", "b", max_bad="lots"), "--max-bad"),
        (lambda: Feature("x", "lable"), "Did you mean 'label'"),
        (lambda: Layout("x", [Feature("y", "label")]), "exactly one"),
        (lambda: record_format("one-hot", ImageOptions(), CLASSES), "needs attributes"),
        (lambda: record_format("mtcnn", ImageOptions(), CLASSES), "has 3 classes"),
        (lambda: record_format("detection", ImageOptions(), CLASSES), "needs boxes"),
        (lambda: record_format("float", ImageOptions(encoding="png"), CLASSES), "takes raw"),
        (lambda: record_format("imagenet", ImageOptions(color="bgr"), CLASSES), "bgr"),
    ],
)
def test_contradictions_are_named(make, message):
    with pytest.raises(UsageError, match=message):
        make()


@pytest.mark.parametrize(("text", "allowed"), [("1%", 2), ("0.5%", 1), (7, 7), ("0", 0)])
def test_bad_rows_allowed(text, allowed):
    assert Config("a", "b", max_bad=text).bad_rows_allowed(299) == allowed
