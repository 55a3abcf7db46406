"""The inputs of docs/reference/annotations.md."""

from beam_pipeline import reader
from tests.docs import example_sources as sources


def prepare():
    sources.coco()
    sources.street_photos("roads/images")
    sources.street_masks("roads/masks")
    sources.street_photos("photos")
    sources.street_masks("truth")
    pairs = [f"photos/{stem}.jpg,truth/{stem}.png" for stem in sources.STREET]
    sources.write_files({"pairs.csv": sources.lines("image,seg", *pairs)})
    sources.run_length_table("kaggle")
    captions = ["a cat sleeps on the sofa", "a dog runs along the beach"]
    sources.table("captions.csv", "file,caption", captions, images="images")
    sources.tags(images="images")
    sources.visits(images="images")


def check(names):
    merged = reader.info("out/merged")
    assert list(merged.mask_classes) == ["background", "person", "vehicle"]
    assert {int(record["mask"].max()) for record in reader.data_source("out/merged")} == {1, 2}
    assert len(reader.data_source("out/captions")[0]["captions"]) == 1
    assert list(reader.info("out/tags").attributes) == ["mildew", "rust", "scab"]
    assert reader.data_source("out/visits")[0]["age"].dtype == "int64"
    assert reader.data_source("out/years")[0]["years"].dtype == "float32"
