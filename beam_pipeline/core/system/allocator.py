"""Tunes glibc's allocator. Only speed and memory use change, and on other systems nothing does."""

import ctypes

from beam_pipeline.core.system import IS_LINUX

_LIBC = ctypes.CDLL(None) if IS_LINUX else None


def reuse_freed_memory() -> None:
    """Has glibc reuse freed blocks of up to 16 MiB, instead of mapping each one anew.

    glibc raises its threshold for mapping to the size of the largest block that has been freed.
    """
    if _LIBC is not None:
        _LIBC.malloc.restype = ctypes.c_void_p
        block = _LIBC.malloc(ctypes.c_size_t(16 << 20))
        _LIBC.free(ctypes.c_void_p(block))


def return_freed_memory() -> None:
    """Has the allocator give its free memory back to the operating system, if it is glibc's."""
    if _LIBC is not None and hasattr(_LIBC, "malloc_trim"):
        _LIBC.malloc_trim(0)
