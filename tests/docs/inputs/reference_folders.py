"""The inputs of docs/reference/folders.md."""

from beam_pipeline import reader
from tests.docs import example_sources as sources
from tests.support.making import write_images


def prepare():
    sources.split_class_folders("animals")
    _tiny_imagenet("tiny-imagenet-200")


def _tiny_imagenet(top):
    kinds = ["n01443537", "n01629819"]
    for kind in kinds:
        names = [f"{kind}_{number}.JPEG" for number in range(3)]
        write_images(f"{top}/train/{kind}/images", names)
        boxes = sources.lines(*(f"{name}\t0\t2\t20\t14" for name in names))
        sources.write_files({f"{top}/train/{kind}/{kind}_boxes.txt": boxes})
    names = [f"val_{number}.JPEG" for number in range(4)]
    write_images(f"{top}/val/images", names)
    rows = [f"{name}\t{kinds[n % 2]}\t0\t2\t20\t14" for n, name in enumerate(names)]
    sources.write_files({f"{top}/val/val_annotations.txt": sources.lines(*rows)})


def check(names):
    info = reader.info("out/tiny")
    assert list(info.classes) == ["n01443537", "n01629819"]
    assert {name: split.num_records for name, split in info.splits.items()} == {
        "train": 6,
        "validation": 4,
    }
