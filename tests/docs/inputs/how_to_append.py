"""The inputs of docs/how-to/append.md, and what the page claims about the results."""

from beam_pipeline import reader
from tests.docs.made_up_sources import write_pets, write_photo


def prepare():
    write_pets()
    for number in range(40, 45):
        write_photo(f"new-photos/rabbit/{number}.jpg", number)
    for number in range(50, 53):
        write_photo(f"test_images/{number}.jpg", number)


def check(names):
    dataset = reader.info("out")
    assert list(dataset.classes) == ["cat", "dog", "rabbit"]
    sizes = {name: split.num_records for name, split in dataset.splits.items()}
    assert sizes == {"train": 36, "test": 9, "unlabelled": 3}
    assert reader.info("smaller").splits["unlabelled"].num_records == 3
