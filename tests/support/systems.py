"""Runs the command as on other operating systems.

Windows is Python for Windows under Wine. macOS is this Linux with the choices that are made for
macOS: no fork, no limit on memory, no SIGIO, and none of the calls that macOS lacks.
"""

import os
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from tests.support.making import ROOT
from tests.support.services import is_running

_AS_MACOS = """
import os
import beam_pipeline.core.system

beam_pipeline.core.system.IS_LINUX = False
del os.fork, os.posix_fadvise, os.sched_getaffinity
"""
_RUN_SABOTAGE = """
import os

exec(os.environ.get("SABOTAGE", ""))
"""
_MARK = "IMG2TFRECORD_TEST_SYSTEM"  # in the environment of every process that a System starts


class System:
    encoding = "utf-8"  # of what a program prints into a pipe
    path_separator = ":"

    def __init__(self, python, variables, folder, start_up=""):
        """Every Python process runs the code `start_up` first, from a file in `folder`.

        After that comes the code in the variable SABOTAGE, if a test sets it.
        """
        self._python, self._folder = python, folder
        (folder / "sitecustomize.py").write_text(start_up + _RUN_SABOTAGE)
        self._variables = {**os.environ, **variables, _MARK: f"{os.getpid()}-{id(self)}"}

    def path(self, path):
        """A path as a user of the system would type it."""
        return str(path)

    def start_python(self, *words, cwd=None, **variables):
        """Each Path among the words is passed in the system's own form."""
        words = [self.path(word) if isinstance(word, Path) else str(word) for word in words]
        search_path = self.path_separator.join(map(self.path, [self._folder, ROOT]))
        return subprocess.Popen(
            [*self._python, *words],
            cwd=cwd,
            env={**self._variables, "PYTHONPATH": search_path, **variables},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding=self.encoding,
            errors="replace",
        )

    def python(self, *words, status=0, **options):
        process = self.start_python(*words, **options)
        output, errors = process.communicate(timeout=600)
        assert process.returncode == status, output + errors
        assert "Traceback" not in errors
        return subprocess.CompletedProcess(words, status, output, errors)

    def start(self, *words, **options):
        return self.start_python("-m", "beam_pipeline", *words, **options)

    def cli(self, *words, **options):
        return self.python("-m", "beam_pipeline", *words, **options)

    def processes(self, module="beam_pipeline"):
        """Those of our live processes whose command line has this word.

        Wine's processes are no descendants of those that start them, so they are found by a mark.
        """
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                words = process.cmdline()
                is_ours = process.environ().get(_MARK) == self._variables[_MARK]
                if is_ours and module in " ".join(words) and is_running(process):
                    found.append(process)
        return found

    def interpreters(self, module):
        """The same, without the launchers that a virtual environment on Windows puts in between."""
        return self.processes(module)


class Windows(System):
    encoding = "cp1252"
    path_separator = ";"

    def __init__(self, python, prefix):
        variables = {
            "WINEPREFIX": str(prefix),
            "WINEDEBUG": "-all",
            # No offer to download Mono or Gecko, and Microsoft's C library in place of Wine's.
            "WINEDLLOVERRIDES": "mscoree,mshtml=;ucrtbase=n,b",
            "PYTHONDONTWRITEBYTECODE": "",
            "LC_ALL": "C.UTF-8",  # in which Wine reads the file names of Linux
        }
        super().__init__(["wine", str(python)], variables, prefix.parent)
        self.prefix = prefix

    def path(self, path):
        return "Z:" + str(path).replace("/", "\\")

    def tool(self, *words):
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        return subprocess.run(words, env=self._variables, **quiet).returncode

    def mount(self, name, folder):
        """Makes a folder a drive such as `d:`, or a share such as `unc/server/share`."""
        link = self.prefix / "dosdevices" / name
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(folder)

    def interpreters(self, module):
        def is_interpreter(process):
            with open(f"/proc/{process.pid}/maps") as maps:
                return "python311.dll" in maps.read()

        return list(filter(is_interpreter, self.processes(module)))


@contextmanager
def windows_under_wine(folder):
    """A new Windows with a virtual environment, as the README has its users make."""
    if not (installed := os.environ.get("IMG2TFRECORD_WINDOWS")):
        pytest.skip("needs Wine, and Python for Windows, which .ci/run installs")
    (prefix := folder / "wine").mkdir()
    base = Windows(f"{installed}/python.exe", prefix)
    assert base.tool("wineserver", "--persistent") == 0
    try:
        assert base.tool("wine", "winecfg", "-v", "win10") == 0
        base.python("-m", "venv", "--system-site-packages", "--without-pip", folder / "venv")
        yield Windows(folder / "venv/Scripts/python.exe", prefix)
    finally:
        base.tool("wineserver", "--kill")  # which ends only the processes of this prefix


def linux_as_macos(folder):
    return System([sys.executable], {}, folder, _AS_MACOS)
