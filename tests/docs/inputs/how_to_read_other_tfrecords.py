from pathlib import Path

from tests.support.making import encoded, picture
from tests.support.records import example, sequence_example, write_records


def prepare():
    Path("theirs").mkdir()
    records = [example(image=[encoded(picture(seed))], label=[0, 1, 0, 0, 1]) for seed in range(6)]
    write_records(Path("theirs/train-0"), records)
    clips = [
        sequence_example(
            {"clip_id": [steps]},
            frames=[[encoded(picture(step))] for step in range(steps)],
            label=[[step] for step in range(steps)],
            rgb=[[bytes(1024)]] * steps,
        )
        for steps in (2, 3)
    ]
    write_records(Path("clips-0"), clips)


def check(names):
    (batch,) = names["described"]
    assert batch["image"].shape == (6, 24, 36, 3) and batch["label"].shape == (6, 5)
    (clips,) = names["clips"]
    assert clips["label"].to_list() == [[0, 1], [0, 1, 2]]
    assert clips["frames"].bounding_shape().numpy().tolist() == [2, 3, 112, 112, 3]
    assert clips["rgb"].bounding_shape().numpy().tolist() == [2, 3, 1024]
