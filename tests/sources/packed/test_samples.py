import pytest

from beam_pipeline import UsageError
from tests.support.archives import run


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "options", "records", "classes"),
    [
        ("datasets/parquet_hf-datasets", {}, 8, 3),
        ("datasets/webdataset_dalle2", {}, 14, 0),
        ("datasets/webdataset_webdataset", {}, 90, 10),
        ("datasets/archive_datumaro", {"label_type": "none"}, 2, 0),
        ("tfrecords/datumaro_detection", {}, 3, 6),
        ("tfrecords/tensorflow_recorder", {}, 6, 2),
    ],
)
def test_other_peoples_files_convert(name, options, records, classes, samples, tmp_path):
    manifest = run(samples / name, tmp_path, **options)
    assert (manifest.num_records, len(manifest.classes)) == (records, classes)


def test_parquet_whose_pictures_stayed_on_its_authors_disk(samples, tmp_path):
    with pytest.raises(UsageError, match=r"Cannot find the images.*--images"):
        run(samples / "datasets/parquet_r1journey", tmp_path, label_type="none")
