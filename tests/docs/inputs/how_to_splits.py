"""The inputs of docs/how-to/splits.md, and what the page claims about the results."""

import shutil
from pathlib import Path

from beam_pipeline import reader
from tests.docs.made_up_sources import write_pets, write_photo, write_visits
from tests.support.regions import splits_by_image


def prepare():
    write_pets()
    write_visits()
    write_pets("scraped")
    shutil.copy("scraped/cat/0.jpg", "scraped/cat/copy-of-0.jpg")
    folds, tags = ["image,label,fold"], ["image,tags"]
    for number in range(20):
        name = f"photos/{number}.jpg"
        write_photo(name, 300 + number)
        folds.append(f"{name},{'cat' if number < 10 else 'dog'},{number % 5}")
        tags.append(f"{name},{'forest river' if number % 4 == 0 else 'forest'}")
    Path("folds.csv").write_text("\n".join(folds) + "\n")
    Path("tags.csv").write_text("\n".join(tags) + "\n")


def check(names):
    assert reader.info("pets-split").splits["test"].label_counts == {"cat": 4, "dog": 4}
    assert len(names["train"]) == 32 and len(names["validation"]) == 8
    splits = splits_by_image(Path("by-patient"))
    for first_scan in range(0, 40, 2):
        assert splits[f"scans/{first_scan}.jpg"] == splits[f"scans/{first_scan + 1}.jpg"]
    folds = reader.info("balanced").splits.values()
    assert [fold.label_counts["river"] for fold in folds] == [1] * 5
    assert reader.info("unique").splits["train"].num_records == 40
