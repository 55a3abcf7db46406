"""Digests a function with all that it refers to, so that any change to it can be noticed.

A pickle would not do: its bytes differ between two runs of one program, and it holds only the name
of an imported function. Installed packages count by name alone.
"""

import dis
import hashlib
import os
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

_PLAIN_TYPES = (type(None), bool, int, float, complex, str)
_INSTALLED = (
    sysconfig.get_path("stdlib") + os.sep,
    str(Path(__file__).parents[1]) + os.sep,
)
# What Python itself keeps in a class, and which says nothing of how its instances behave.
_CLASS_INTERNALS = ("__dict__", "__weakref__", "__slotnames__", "__firstlineno__", "_abc_impl")


def is_own_module(module: Any) -> bool:
    """Returns whether a module is the caller's own source file, and not an installed one."""
    return isinstance(module, ModuleType) and _is_own_file(vars(module).get("__file__"))


def _is_own_file(path: Any) -> bool:
    if not isinstance(path, str) or not path.endswith(".py") or path.startswith(_INSTALLED):
        return False
    return "site-packages" not in path and "dist-packages" not in path


def digest_function(function: Any) -> str:
    """Returns a digest that is the same in every run in which the function is."""
    walker = _Walker()
    walker.add(function)
    # The module that it comes from counts even if that is installed.
    walker.add_source(sys.modules.get(getattr(function, "__module__", None) or ""))
    return walker.hash.hexdigest()[:16]


class _Walker:
    """Feeds a hash with an object and all that it holds."""

    def __init__(self) -> None:
        self.hash = hashlib.sha256()
        # By id, the order in which code was met. It keeps each object alive, and so its id unique.
        self._seen_code: dict[int, tuple[int, Any]] = {}
        self._enclosing: list[int] = []  # the ids of the values that are being walked

    def add(self, value: Any) -> None:
        if type(value) in _PLAIN_TYPES:
            self._add_bytes(repr(value).encode("utf-8", "backslashreplace"))
        elif type(value) in (bytes, bytearray):
            self._add_bytes(b"b" + value)
        elif isinstance(value, ModuleType | FunctionType | type):
            order, _ = self._seen_code.get(id(value), (None, None))
            self.add(order)
            if order is None:
                self._seen_code[id(value)] = len(self._seen_code), value
                self._add_parts(value)
        elif id(value) in self._enclosing:
            self.add(self._enclosing.index(id(value)))
        else:
            self._enclosing.append(id(value))
            self._add_parts(value)
            self._enclosing.pop()

    def add_source(self, module: ModuleType | None) -> None:
        """Adds a module's file. A script or a notebook is left out, since it has much else."""
        if module and module.__name__ != "__main__":
            self.add(_content_of(vars(module).get("__file__")))

    def _add_bytes(self, data: bytes) -> None:
        self.hash.update(b"%d:" % len(data))
        self.hash.update(data)

    def _add_parts(self, value: Any) -> None:
        self.add(type(value).__name__)
        for part in self._parts_of(value):
            self.add(part)
        self._add_bytes(b"end")

    def _parts_of(self, value: Any) -> Iterator[Any]:
        if type(value) in (list, tuple):
            yield from value
        elif type(value) is dict:
            yield from value.items()
        elif type(value) in (set, frozenset):  # whose order differs from run to run
            yield from sorted(map(digest_function, value))
        elif isinstance(value, CodeType):
            yield from (value.co_code, value.co_consts, value.co_names, value.co_argcount)
        elif isinstance(value, ModuleType):
            yield from self._parts_of_module(value)
        elif isinstance(value, FunctionType):
            yield from self._parts_of_function(value)
        elif isinstance(value, type):
            yield from self._parts_of_class(value)
        elif isinstance(value, MethodType):
            yield from (value.__func__, value.__self__)
        elif isinstance(value, property):
            yield from (value.fget, value.fset)
        else:
            yield from _parts_of_instance(value)

    def _parts_of_module(self, module: ModuleType) -> Iterator[Any]:
        yield module.__name__
        if is_own_module(module):
            self.add_source(module)
            yield sorted(item for item in vars(module).items() if not item[0].startswith("__"))

    def _parts_of_function(self, function: FunctionType) -> Iterator[Any]:
        for cell in function.__closure__ or ():  # a package's decorator may wrap own code
            with suppress(ValueError):  # the cell is empty
                yield cell.cell_contents
        if not self._is_own(function):
            yield from (function.__module__, function.__qualname__)
            return
        yield from (function.__code__, function.__defaults__, function.__kwdefaults__)
        yield vars(function)
        for instruction in _instructions(function.__code__):
            name = instruction.argval
            if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                yield function.__globals__.get(name)
            elif instruction.opname == "IMPORT_NAME":
                yield _own_source_of(name)

    def _parts_of_class(self, cls: type) -> Iterator[Any]:
        yield from (cls.__module__, cls.__qualname__)
        if self._is_own(cls):
            yield cls.__bases__
            yield [item for item in vars(cls).items() if item[0] not in _CLASS_INTERNALS]

    def _is_own(self, code: Any) -> bool:
        """Returns whether a function or a class is the caller's. If so, it adds that one's file."""
        module = sys.modules.get(code.__module__ or "")
        if module is None or module.__name__ == "__main__":
            return True
        if is_own := is_own_module(module):
            self.add_source(module)
        return is_own


def _parts_of_instance(value: Any) -> Iterator[Any]:
    """Yields what a pickle would hold. An object that has none, such as a lock, has only a type."""
    yield type(value)
    with suppress(Exception):
        yield value.__wrapped__  # as of a cached function, or of a static method
    try:
        reduced = value.__reduce_ex__(4)
    except Exception:
        return
    for part in [reduced] if isinstance(reduced, str) else reduced:
        yield list(part) if isinstance(part, Iterator) else part


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """Yields the instructions of a function, and of those that it defines."""
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _own_source_of(module_name: str) -> bytes | None:
    """Returns the file of a module that a function imports as it runs, if it is the caller's."""
    with suppress(ImportError, ValueError, AttributeError):
        top = find_spec(module_name.partition(".")[0])
        if top and (_is_own_file(top.origin) or top.origin is None):
            spec = find_spec(module_name)
            return _content_of(spec.origin) if spec and _is_own_file(spec.origin) else None
    return None


def _content_of(path: Any) -> bytes | None:
    with suppress(OSError):
        return Path(path).read_bytes() if isinstance(path, str) and path.endswith(".py") else None
    return None
