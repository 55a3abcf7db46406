"""The comparison of a source with a dataset, and what noticing a changed file costs."""

import shutil
from collections import Counter
from pathlib import Path

import pytest

from beam_pipeline.plan.update import planner
from beam_pipeline.plan.update.dataset_diff import diff_dataset
from beam_pipeline.records.digests import name_digests
from beam_pipeline.storage.local import LocalStore
from tests.support.growing import SPLIT, Pets
from tests.support.making import encoded, picture, write_images


def write_table(path, labels):
    path.write_text("file,label\n" + "".join(f"{n}.jpg,{label}\n" for n, label in labels.items()))


def count_calls(monkeypatch, method):
    """Counts, by path, the calls of a method of LocalStore for JPEG files."""
    calls, original = Counter(), getattr(LocalStore, method)

    def counting(store, path):
        if path.endswith(".jpg"):
            calls[path] += 1
        return original(store, path)

    monkeypatch.setattr(LocalStore, method, counting)
    return calls


def test_every_row_and_record_is_in_one_set(tmp_path, monkeypatch):
    pets = Pets(tmp_path)
    table = write_images(pets.source, [f"{n}.jpg" for n in range(7)]) / "labels.csv"
    write_table(table, {0: "a", 1: "b", 2: "a", 3: "b", 4: "a", 5: "b"})
    pets.convert(source=table)
    write_table(table, {0: "a", 1: "a", 2: "a", 3: "b", 5: "b", 6: "a"})
    (pets.source / "2.jpg").write_bytes(encoded(picture(99)))
    (pets.source / "3.jpg").unlink()
    calls = []

    def recording(listing, index, *others):
        calls.append((diff_dataset(listing, index, *others), index))
        return calls[-1][0]

    monkeypatch.setattr(planner, "diff_dataset", recording)
    pets.append(source=table, status=2)
    [(diff, index)] = calls
    assert (diff.same.tolist(), diff.changed.tolist(), diff.new.tolist()) == (
        [0, 3, 4],
        [1, 2],
        [5],
    )
    assert (diff.changed_images.tolist(), diff.unreadable.tolist()) == ([2], [3])
    assert index.row_digests["name"][diff.gone].tolist() == name_digests(["4.jpg"]).tolist()
    assert index.row_digests["id"][diff.record_of[diff.known]].tolist() == [0, 1, 2, 3, 5]


@pytest.mark.parametrize("options", [SPLIT, ("--append",)], ids=["rerun", "append"])
def test_images_are_read_only_where_their_signatures_differ(pets, monkeypatch, options):
    reads, stats = count_calls(monkeypatch, "read_image"), count_calls(monkeypatch, "info")
    assert "up to date" in pets.convert(*options)
    sampled = Counter(Path(path).name for path in reads.elements())  # to estimate the sizes
    usual_stats = stats.total()
    assert sampled.total() < 40

    copy = shutil.copytree(pets.source, pets.top / "copy", copy_function=shutil.copy)
    reads.clear()
    stats.clear()
    assert "up to date" in pets.convert(*options, source=copy)
    compared = Counter(Path(path).name for path in reads.elements()) - sampled
    assert list(compared.values()) == [1] * 40
    assert stats.total() == usual_stats
