import numpy as np

from beam_pipeline import reader
from tests.docs.datasets import write_pets_and_streets


def prepare():
    write_pets_and_streets()


def check(names):
    assert next(iter(names["cropped_train"]))["image"].shape == (25, 48, 48, 3)
    assert next(iter(names["cropped_test"]))["image"].shape == (6, 48, 48, 3)
    assert np.unique(names["targets"]["labels"]).tolist() == [-1, 0, 1, 2]
    assert len(list(names["distributed"])) == 3

    uninterrupted = [batch["id"].numpy().tolist() for batch in names["batches"]]
    assert len(uninterrupted) == 39
    assert [batch["id"].numpy().tolist() for batch in names["restored"]] == uninterrupted

    loaded = reader.load("pets", as_supervised=True)
    for (plain_image, plain_label), (image, label) in zip(names["plain"], loaded, strict=True):
        assert np.array_equal(plain_image, image) and plain_label == label
