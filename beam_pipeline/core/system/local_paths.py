"""Translates between the system's paths and ours, which have forward slashes on every system.

An absolute path on Windows is written `C:/data/a.jpg` or `//server/share/a.jpg`. Like any other
folder, the root of a drive or a share has no final slash: it is `C:` or `//server/share`.
"""

import ntpath
import os
import posixpath
import re
import unicodedata
from contextlib import suppress

from beam_pipeline.core.system import IS_LINUX, IS_WINDOWS

_SHORT_PATH_CHARS = 120  # the limit is 260, and this leaves room for the names within a folder
_DRIVE = re.compile(r"[A-Za-z]:(/|$)")
_FORBIDDEN_ON_WINDOWS = re.compile(r'[<>:"|?*\\]|[. ]$')
_DEVICE_NAME = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[\d¹²³]) *(?=\.|$)", re.I)


def with_slashes(path: str) -> str:
    """Returns a path with forward slashes in place of the system's own separator."""
    return path.replace("\\", "/") if IS_WINDOWS else path


def absolute(path: str) -> str:
    """Returns a local path as an absolute one in our form."""
    path = os.path.expanduser(path)
    if not IS_WINDOWS:
        return as_on_disk(os.path.abspath(path))
    # The prefix //?/ marks a long path, and /C:/ is how a file:// URL has its drive.
    path = re.sub(r"^//\?/UNC/", "//", with_slashes(path))
    path = re.sub(r"^(//\?)?/(?=[A-Za-z]:)", "", path)
    full_path = os.path.abspath(_with_final_slash_if_root(path))
    return as_on_disk(with_slashes(full_path).rstrip("/"))


def without_dots(path: str) -> str:
    """Resolves `.` and `..` in a path, as text. No `..` leads above a drive or a share."""
    drive, rest = ntpath.splitdrive(path) if IS_WINDOWS else ("", path)
    if not drive:
        return posixpath.normpath(path)
    return drive + posixpath.normpath(rest or "/").rstrip("/")


def as_on_disk(path: str) -> str:
    """Returns an absolute path with each of its folders spelled as the disk lists it.

    Windows and macOS find `Masks` under the name `masks` too, but we compare paths as text.
    """
    parent, _, name = path.rpartition("/")
    if IS_LINUX or not (name and is_absolute(path)):
        return path
    if is_root(path):
        return path.upper() if _DRIVE.match(path) else path
    parent = as_on_disk(parent)
    if os.path.isdir(openable(path)):
        with suppress(OSError):  # the parent may not be listed
            siblings = os.listdir(openable(parent or "/"))
            if name not in siblings:
                name = next((one for one in siblings if disk_key(one) == disk_key(name)), name)
    return f"{parent}/{name}"


def comparable(path: str) -> str:
    """Returns a key that two paths share if this system's usual file systems take them for one."""
    return path if IS_LINUX else disk_key(path)


def disk_key(name: str) -> str:
    """Returns what two names have in common if some file system takes them for one."""
    return unicodedata.normalize("NFC", name).casefold()


def real(path: str) -> str:
    """Returns a path with all links resolved."""
    try:
        return absolute(os.path.realpath(openable(path)))
    except OSError:  # some of Windows's file systems cannot tell, such as RAM disks
        return absolute(path)


def openable(path: str) -> str:
    """Returns a path in our form as the system's calls need it."""
    if not IS_WINDOWS:
        return path
    if len(path) <= _SHORT_PATH_CHARS:
        return _with_final_slash_if_root(path)
    # Without this prefix, Windows says of a file with a long path that it does not exist.
    full_path = os.path.abspath(path)
    if full_path.startswith("\\\\"):
        return rf"\\?\UNC{full_path[1:]}"
    return rf"\\?\{full_path}"


def _with_final_slash_if_root(path: str) -> str:
    """Windows takes a bare `C:` for the current folder on that drive."""
    return f"{path}/" if is_root(path) and path != "/" else path


def is_absolute(path: str) -> bool:
    """Returns whether a path in our form starts at a root."""
    return path.startswith("/") or (IS_WINDOWS and _DRIVE.match(path) is not None)


def is_root(path: str) -> bool:
    """Returns whether a path is the root of the file system, of a drive or of a share."""
    if IS_WINDOWS and path and ntpath.splitdrive(path)[0] == path:
        return True
    return path == "/"


def is_one_step(name: str) -> bool:
    """Returns whether the system takes a name without a slash for a file within one folder."""
    return not (IS_WINDOWS and ("\\" in name or ":" in name))


def storable_name(name: str) -> str:
    """Returns a file's or folder's name, with `_` wherever the system would not take it."""
    if not IS_WINDOWS:
        return name
    name = _FORBIDDEN_ON_WINDOWS.sub("_", name)
    device = _DEVICE_NAME.match(name)  # such as `aux.jpg`, which would open a device
    return f"{device[0]}_{name[device.end() :]}" if device else name
