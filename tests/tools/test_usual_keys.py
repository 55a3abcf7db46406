"""`inspect` and `preview` take the same features for the image and the labels as `convert`."""

from beam_pipeline.dataset.foreign.samples import guess_samples
from beam_pipeline.sources.options import LabelOptions
from beam_pipeline.sources.records.foreign import ForeignRecords
from beam_pipeline.tools.inspect import inspect
from tests.support.making import encoded, picture
from tests.support.records import example, write_records


def test_the_tools_agree_with_convert(tmp_path):
    photo, depth = encoded(picture(0, 20, 40)), encoded(picture(1, 8, 8))
    boxes = {"objects/bbox": [0.25, 0.125, 1.0, 0.5], "objects/label": 1}
    message = example(img=photo, depth_image=depth, target=7, **boxes)
    record = message.SerializeToString()

    line, image, *_ = ForeignRecords(LabelOptions(), lambda key: (), False).recover(record)
    assert (image, line.label, line.boxes) == (photo, "7", [(5, 5, 20, 20, "1")])

    main, other = guess_samples(record)
    assert (main.pixels.shape[:2], other.sketch.caption) == ((20, 40), ["depth_image"])
    assert main.sketch.caption == ["target 7"]
    assert main.sketch.boxes == [(0.125, 0.25, 0.5, 1.0, "1")]

    report = inspect([str(write_records(tmp_path / "a.tfrecord", [message]))])
    assert report.data["value_counts"] == {"objects/label": {"1": 1}, "target": {"7": 1}}


def test_inspect_counts_labels_whose_type_varies(tmp_path):
    path = write_records(tmp_path / "a.tfrecord", [example(label=b"cat"), example(label=3)])
    assert inspect([str(path)]).data["value_counts"] == {"label": {"3": 1, "cat": 1}}
