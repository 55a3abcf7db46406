"""Tunes Python's garbage collector and glibc's allocator. Only speed and memory use change."""

import ctypes
import gc
from collections.abc import Iterator
from contextlib import contextmanager

_LIBC = ctypes.CDLL(None)
_LIBC.malloc.restype = ctypes.c_void_p


@contextmanager
def without_collector() -> Iterator[None]:
    """Pauses the garbage collector, which is pure cost where many lasting objects are made."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def reuse_freed_memory() -> None:
    """Has glibc reuse freed blocks of up to 16 MiB, instead of mapping each one anew.

    glibc raises its threshold for mapping to the size of the largest block that has been freed.
    """
    block = _LIBC.malloc(ctypes.c_size_t(16 << 20))
    _LIBC.free(ctypes.c_void_p(block))


def return_freed_memory() -> None:
    """Has the allocator give its free memory back to the operating system, if it is glibc's."""
    if hasattr(_LIBC, "malloc_trim"):
        _LIBC.malloc_trim(0)
