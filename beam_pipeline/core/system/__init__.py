"""This package holds all that differs between Linux, macOS and Windows.

No other module asks which system it runs on. A system that is neither Linux nor Windows gets the
choices that are made for macOS, which assume nothing beyond POSIX.

Code that uses what only one system's Python has tests `sys.platform` itself, since that is the form
which type checkers understand. Where it tests IS_LINUX as well, that is the choice itself, which
the tests switch off in order to run as on macOS.
"""

import sys

IS_LINUX = sys.platform == "linux"
IS_WINDOWS = sys.platform == "win32"
