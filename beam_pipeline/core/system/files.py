"""Opens, syncs and locks local files, and interprets the system's errors about them."""

import errno
import hashlib
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from beam_pipeline.core.system import IS_LINUX, IS_WINDOWS
from beam_pipeline.core.system.local_paths import openable, real

if sys.platform == "win32":
    READ_FLAGS = os.O_RDONLY | os.O_BINARY
else:
    import fcntl

    READ_FLAGS = os.O_RDONLY | os.O_NONBLOCK  # opening a named pipe must not block

NOT_FOUND_ERRNOS = {errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG, errno.ELOOP}
if IS_WINDOWS:
    NOT_FOUND_ERRNOS.add(errno.EINVAL)  # the name has a character that no file's can have

# Access denied, sharing violation and lock violation.
_IN_USE_WINERRORS = (5, 32, 33)


def may_be_in_use(error: BaseException) -> bool:
    """Returns whether Windows may have refused to rename or remove a file because it is open."""
    return getattr(error, "winerror", None) in _IN_USE_WINERRORS


def is_bad_name(error: OSError) -> bool:
    """Returns whether Windows has refused a path for a character that no name can have."""
    return IS_WINDOWS and error.errno == errno.EINVAL


def replaced_at_ns(status: os.stat_result) -> int:
    """Returns a time that changes when a file is replaced, even with its dates preserved.

    That is the time of its last change of status. Windows gives only the time of its creation.
    """
    if sys.platform == "win32" and sys.version_info >= (3, 12):
        return status.st_birthtime_ns
    else:
        return status.st_ctime_ns


def is_link(path: str) -> bool:
    """Returns whether a path is a symbolic link, or on Windows a junction."""
    if sys.platform == "win32":
        with suppress(OSError):
            if os.lstat(openable(path)).st_reparse_tag == stat.IO_REPARSE_TAG_MOUNT_POINT:
                return True
    return os.path.islink(openable(path))


def sync_file(descriptor: int) -> None:
    """Returns once an open file's content is on the disk."""
    if sys.platform != "win32" and hasattr(fcntl, "F_FULLFSYNC"):
        with suppress(OSError):  # some file systems lack it
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)  # on macOS, fsync stops at the disk's cache
            return
    os.fsync(descriptor)


def sync_folder(folder: str) -> None:
    """Makes the names in a folder durable. Windows and some file systems cannot, and do nothing."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            sync_file(descriptor)
        finally:
            os.close(descriptor)


def start_write_back(descriptor: int) -> None:
    """On Linux, starts writing a file to the disk, and frees the pages that are written."""
    if sys.platform == "linux" and IS_LINUX:
        with suppress(OSError):
            os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)


@contextmanager
def lock_folder(folder: str) -> Iterator[bool]:
    """Locks a folder against other processes, and yields whether its file system allows that.

    Nothing is written, and the system frees the lock if the process dies.

    Raises:
        BlockingIOError: If the folder is locked already.
        OSError: If it cannot be opened.
    """
    if sys.platform == "win32":
        from beam_pipeline.core.system import windows

        # A folder cannot be locked there, so the lock is a kernel object that is named after it.
        real_path = os.path.normcase(real(folder))
        if real_path.startswith("\\\\"):  # other machines that use the share would not see that
            yield False
            return
        digest = hashlib.sha256(os.fsencode(real_path)).hexdigest()
        with closing(windows.claim_name(f"img2tfrecord-{digest}")):
            yield True
    else:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                is_locked = True
            except BlockingIOError:
                raise
            except OSError:  # NFS cannot lock a folder
                is_locked = False
            yield is_locked
        finally:
            os.close(descriptor)
