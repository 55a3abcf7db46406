"""Calls the Windows API where Python's standard library does not. Import it only on Windows."""

import ctypes
import sys
from ctypes import wintypes

assert sys.platform == "win32"

_JOB_OBJECT_EXTENDED_LIMIT_INFORMATION = 9
_JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE = 0x2000
_PROCESS_TERMINATE, _PROCESS_SET_QUOTA = 0x1, 0x100
_ERROR_ACCESS_DENIED, _ERROR_ALREADY_EXISTS = 5, 183

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateJobObjectW.restype = wintypes.HANDLE
_kernel.CreateMutexW.restype = wintypes.HANDLE
_kernel.OpenProcess.restype = wintypes.HANDLE


class _BasicLimits(ctypes.Structure):
    """JOBOBJECT_BASIC_LIMIT_INFORMATION."""

    _fields_ = (
        ("PerProcessUserTimeLimit", wintypes.LARGE_INTEGER),
        ("PerJobUserTimeLimit", wintypes.LARGE_INTEGER),
        ("LimitFlags", wintypes.DWORD),
        ("MinimumWorkingSetSize", ctypes.c_size_t),
        ("MaximumWorkingSetSize", ctypes.c_size_t),
        ("ActiveProcessLimit", wintypes.DWORD),
        ("Affinity", ctypes.c_size_t),
        ("PriorityClass", wintypes.DWORD),
        ("SchedulingClass", wintypes.DWORD),
    )


class _ExtendedLimits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION."""

    _fields_ = (
        ("BasicLimitInformation", _BasicLimits),
        ("IoInfo", ctypes.c_uint64 * 6),
        ("MemoryLimitsAndPeaks", ctypes.c_size_t * 4),
    )


class Handle:
    """An open kernel object. Windows closes it when this process ends, however that happens."""

    def __init__(self, value: int | None) -> None:
        """Takes what a call has just returned, and raises OSError if that call failed."""
        if not value:
            raise ctypes.WinError(ctypes.get_last_error())
        self.value = wintypes.HANDLE(value)

    def close(self) -> None:
        value, self.value = self.value, wintypes.HANDLE()
        if value:
            _kernel.CloseHandle(value)


def kill_on_close(pid: int) -> Handle:
    """Returns a job object whose closing ends the given process and all that it starts."""
    job = Handle(_kernel.CreateJobObjectW(None, None))
    limits = _ExtendedLimits(_BasicLimits(LimitFlags=_JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE))
    process = Handle(_kernel.OpenProcess(_PROCESS_TERMINATE | _PROCESS_SET_QUOTA, False, pid))
    try:
        has_limits = _kernel.SetInformationJobObject(
            job.value,
            _JOB_OBJECT_EXTENDED_LIMIT_INFORMATION,
            ctypes.byref(limits),
            ctypes.sizeof(limits),
        )
        if not (has_limits and _kernel.AssignProcessToJobObject(job.value, process.value)):
            raise ctypes.WinError(ctypes.get_last_error())
    finally:
        process.close()
    return job


def claim_name(name: str) -> Handle:
    """Creates a machine-wide object of this name. Raises BlockingIOError if one exists."""
    ctypes.set_last_error(0)
    value = _kernel.CreateMutexW(None, False, f"Global\\{name}")
    # Access is denied if the object is another user's.
    if ctypes.get_last_error() in (_ERROR_ALREADY_EXISTS, _ERROR_ACCESS_DENIED):
        if value:
            Handle(value).close()
        raise BlockingIOError(name)
    return Handle(value)
