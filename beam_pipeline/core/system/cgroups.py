"""Reads the CPU and memory limits that Linux's control groups set, as containers use them.

Version 1 has a tree of groups for each controller (cpu, memory). Version 2 has one tree for all.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

_ROOT = Path("/")
_VERSION_2 = ""  # what /proc/self/cgroup gives as the controller of version 2's tree


def cpu_quota(root: Path = _ROOT) -> float:
    """Returns how many cores' worth of time this process may use, or infinity without a limit."""
    quotas = [
        *_read_limits(root, _VERSION_2, "cpu.max"),
        *_read_limits(root, "cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"),
    ]
    return min((quota / period for quota, period in quotas), default=math.inf)


def memory_limit(root: Path = _ROOT) -> float:
    """Returns how many bytes this process may use, or infinity without a limit."""
    limits = [
        *_read_limits(root, _VERSION_2, "memory.max"),
        *_read_limits(root, "memory", "memory.limit_in_bytes"),
    ]
    return min((limit for (limit,) in limits), default=math.inf)


def _read_limits(root: Path, controller: str, *files: str) -> Iterator[list[int]]:
    """Yields the numbers in these files, for each of our groups that sets a limit in them."""
    for folder in _group_folders(root, controller):
        with suppress(OSError):
            words = [word for file in files for word in (folder / file).read_text().split()]
            if words and all(map(str.isdigit, words)):  # "max" and -1 stand for no limit
                yield list(map(int, words))


def _group_folders(root: Path, controller: str) -> Iterator[Path]:
    """Yields the folders of this process's group and of all the groups above it.

    Some may not exist, since a container sees its own group as the top of the tree.
    """
    with suppress(OSError, ValueError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controller not in controllers.split(","):
                continue
            own_group = PurePosixPath(path.lstrip("/"))
            for mount in {controller, controllers}:  # such as "cpu" and "cpu,cpuacct"
                for group in (own_group, *own_group.parents):
                    yield root / "sys/fs/cgroup" / mount / group
