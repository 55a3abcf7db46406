"""The index that finds paths by their endings."""

from hypothesis import given
from hypothesis import strategies as st

from beam_pipeline.sources.detect.path_endings import PathEndings

STEPS = st.lists(st.sampled_from(["a", "b", "ab"]), min_size=1, max_size=5)


def common_steps(first, second):
    length = 0
    while length < min(len(first), len(second)) and first[-length - 1] == second[-length - 1]:
        length += 1
    return length


@given(st.lists(STEPS, max_size=12, unique_by=tuple), st.lists(STEPS, min_size=1, max_size=6))
def test_it_finds_what_comparing_every_path_would(files, names):
    index = PathEndings(["/".join(steps) for steps in files])
    for name in names:
        longest = max((common_steps(name, steps) for steps in files), default=0)
        best = ["/".join(steps) for steps in files if common_steps(name, steps) == longest]
        assert index.longest_ending(name) == ((longest, best) if longest else None)


def test_files_of_one_name_cost_a_few_comparisons_each():
    compared = []
    index = PathEndings(
        [f"/top/{i}/img.png" for i in range(2000)], lambda step, _: compared.append(step) or step
    )
    for i in range(2000):
        assert index.longest_ending(["old", str(i), "img.png"]) == (2, [f"/top/{i}/img.png"])
        assert index.longest_ending(["none", "img.png"]).steps == 1
    assert len(compared) <= 10 * 2000
