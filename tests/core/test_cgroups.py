import math

import pytest

from beam_pipeline.core.system import cgroups, resources


def machine(root, groups, files):
    for name, text in {"../../../proc/self/cgroup": groups, **files}.items():
        path = (root / "sys/fs/cgroup" / name).resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{text}\n")
    (root / "sys/fs/cgroup").mkdir(parents=True, exist_ok=True)
    return root


def quota(folder, microseconds):
    return {f"{folder}/cpu.cfs_quota_us": microseconds, f"{folder}/cpu.cfs_period_us": 100_000}


@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        ("4:cpu,cpuacct:/docker/abc", quota("cpu,cpuacct", 150_000), 1.5),
        ("4:cpuacct,cpu:/docker/abc", quota("cpu", 50_000), 0.5),
        ("5:cpuset:/\n1:cpu:/a/b", quota("cpu/a/b", -1) | quota("cpu/a", 300_000), 3),
        ("1:cpu:/", quota("cpu", -1) | quota("cpu/other", 100_000), math.inf),
        ("0::/", {"cpu.max": "200000 100000"}, 2),
        ("0::/a/b", {"a/b/cpu.max": "400000 100000", "a/cpu.max": "100000 100000"}, 1),
        ("0::/", {"cpu.max": "max 100000"}, math.inf),
        ("nonsense", {}, math.inf),
    ],
)
def test_cpu_quota(tmp_path, groups, files, cores):
    assert cgroups.cpu_quota(machine(tmp_path, groups, files)) == cores


def test_a_part_of_a_core_is_one_core(tmp_path, monkeypatch):
    root = machine(tmp_path, "1:cpu:/", quota("cpu", 50_000))
    monkeypatch.setattr(cgroups.cpu_quota, "__defaults__", (root,))
    assert resources.usable_cores() == 1


@pytest.mark.parametrize(
    ("groups", "files", "limit"),
    [
        ("4:memory:/a", {"memory/a/memory.limit_in_bytes": 5000}, 5000),
        ("0::/a", {"a/memory.max": "max", "memory.max": 7000}, 7000),
        ("0::/", {}, math.inf),
    ],
)
def test_memory_limit(tmp_path, groups, files, limit):
    assert cgroups.memory_limit(machine(tmp_path, groups, files)) == limit
