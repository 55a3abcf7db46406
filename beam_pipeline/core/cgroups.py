"""What Linux's control groups, of either version, allow this process."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

_ROOT = Path("/")


def cpu_quota(root: Path = _ROOT) -> float:
    """In cores. Infinite if there is none."""
    quotas = [
        *_numbers(root, "", "cpu.max"),
        *_numbers(root, "cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"),
    ]
    return min((quota / period for quota, period in quotas), default=math.inf)


def memory_limit(root: Path = _ROOT) -> float:
    """In bytes. Infinite if there is none."""
    limits = [*_numbers(root, "", "memory.max"), *_numbers(root, "memory", "memory.limit_in_bytes")]
    return min((limit for (limit,) in limits), default=math.inf)


def _numbers(root: Path, controller: str, *files: str) -> Iterator[list[int]]:
    """From each group that sets them. No limit is written as "max" or -1."""
    for folder in _groups(root, controller):
        with suppress(OSError):
            words = [word for file in files for word in (folder / file).read_text().split()]
            if words and all(map(str.isdigit, words)):
                yield list(map(int, words))


def _groups(root: Path, controller: str) -> Iterator[Path]:
    """Ours and all above it; a container sees its own as the top. Version 2's controller is ""."""
    with suppress(OSError, ValueError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controller in controllers.split(","):
                own = PurePosixPath(path.lstrip("/"))
                for mount in {controller, controllers}:
                    yield from (root / "sys/fs/cgroup" / mount / at for at in (own, *own.parents))
