"""The inputs of docs/reference/archives.md."""

from pathlib import Path

from beam_pipeline import reader
from beam_pipeline.tools.demo_faces import write_dataset
from tests.docs import example_sources as sources
from tests.support.archives import files_of, pack

_SYNSETS = ["n01440764", "n01443537"]


def prepare():
    sources.class_folders("unpacked/pets")
    pack(Path("pets.zip"), files_of(Path("unpacked/pets"), "pets/"))
    write_dataset(Path("unpacked"), 4).rename("list_attr_celeba.txt")
    pack(Path("img_align_celeba.zip"), files_of(Path("unpacked/img_align_celeba")))
    sources.kaggle_zip()
    for synset in _SYNSETS:
        photos = {f"{synset}_{n}.JPEG": sources.photo(n) for n in range(3)}
        pack(Path(f"unpacked/tars/{synset}.tar"), photos)
    pack(Path("ILSVRC2012_img_train.tar"), files_of(Path("unpacked/tars")))
    sources.beans()
    for shard in range(2):
        members = {}
        for key in range(4 * shard, 4 * shard + 4):
            members |= {f"{key}.jpg": sources.photo(key), f"{key}.cls": b"%d" % (key % 2)}
        pack(Path(f"shards/train-{shard:03}.tar"), members)


def check(names):
    assert list(reader.info("out/pets").classes) == ["cat", "dog"]
    assert list(reader.info("out/imagenet").classes) == ["background", *_SYNSETS]
    assert list(reader.info("out/beans").splits) == ["train", "test"]
    assert reader.info("out/web").splits["train"].label_counts == {"cat": 4, "dog": 4}
