"""Says how many cores, bytes and open files this process may use."""

import math
import os
import sys
from contextlib import suppress
from functools import cache

from beam_pipeline.core.system import cgroups

if sys.platform != "win32":
    import resource

_AMPLE_OPEN_FILES = 8192  # the limit is never raised beyond this, and on Windows it is this


def usable_cores() -> int:
    """Returns how many cores this process may use, by its affinity and its container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return math.ceil(min(cores or 1, cgroups.cpu_quota()))


@cache
def usable_memory() -> int:
    """Returns the bytes of memory that the machine or its container has, in use or not."""
    if sys.platform == "win32":
        import psutil

        machine = psutil.virtual_memory().total
    else:
        machine = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return int(min(machine, cgroups.memory_limit()))


def max_open_files() -> int:
    """Returns the limit on open files that `allow_open_files` would set."""
    if sys.platform != "win32":
        _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
        if hard_limit != resource.RLIM_INFINITY:
            return min(hard_limit, _AMPLE_OPEN_FILES)
    return _AMPLE_OPEN_FILES


def allow_open_files() -> None:
    """Raises the soft limit on open files, if it is low.

    The limit holds for the whole process, so call this only in one that is ours, and not a user's.
    """
    if sys.platform != "win32":
        soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft_limit < max_open_files():
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (max_open_files(), hard_limit))
