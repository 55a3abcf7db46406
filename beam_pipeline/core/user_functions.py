"""Packs the caller's `decode` or `transform`, so that any worker can run it.

The pickle lies only among a job's unfinished work. A dataset holds just the function's digest.
"""

import base64
import pickle
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from typing import Any

from beam_pipeline.core.errors import JobError, Rejected, UsageError
from beam_pipeline.core.function_digest import digest_function, is_own_module
from beam_pipeline.core.messages import printable


@dataclass(frozen=True)
class UserFunction:
    """A packed function. Calling it raises Rejected in place of whatever the function raises."""

    role: str  # decode or transform
    digest: str
    pickled: str  # in base64

    @classmethod
    def pack(cls, role: str, function: Any) -> "UserFunction | None":
        """Returns the function as it is now, or None for None. Raises UsageError."""
        if function is None or isinstance(function, UserFunction):
            return function
        try:
            pickled = _pickle(function)
        except Exception as error:  # each object that cannot be pickled has an error of its own
            raise UsageError(
                f"{role} cannot be sent to the workers: {printable(str(error))}. Create such an "
                "object inside the function, or in a module that it imports."
            ) from None
        return cls(role, digest_function(function), base64.b64encode(pickled).decode())

    def __reduce__(self) -> tuple[Any, ...]:
        """What this process has loaded stays behind."""
        return UserFunction, (self.role, self.digest, self.pickled)

    @cached_property
    def _idle_copies(self) -> list[Any]:
        """Each thread takes a copy of its own, so the function need not be safe in threads."""
        return []

    def __call__(self, *arguments: Any) -> Any:
        try:
            function = self._idle_copies.pop()
        except IndexError:
            function = self._load()
        try:
            return function(*arguments)
        except (ImportError, MemoryError) as error:  # which say nothing against the row
            raise JobError(f"{self.role} cannot run: {_described(error)}.") from None
        except (Exception, SystemExit) as error:
            raise Rejected(f"{self.role} raised {_described(error)}") from None
        finally:
            self._idle_copies.append(function)

    def _load(self) -> Any:
        try:
            return pickle.loads(base64.b64decode(self.pickled))
        except Exception as error:
            raise JobError(
                f"{self.role} cannot be loaded on a worker: {_described(error)}. Every package "
                "that it uses must be installed there."
            ) from None


def _described(error: BaseException) -> str:
    message = printable(" ".join(str(error).split())[:500]).rstrip(".")
    return f"{type(error).__name__}: {message}" if message else type(error).__name__


def _pickle(function: Any) -> bytes:
    """Pickles the caller's own modules by value where it can, since a cluster lacks them."""
    import cloudpickle

    registered = cloudpickle.list_registry_pickle_by_value()
    own: list[ModuleType] = [
        module
        for name, module in list(sys.modules.items())
        if is_own_module(module) and name == module.__name__ and name not in registered
    ]
    try:
        for module in own:
            cloudpickle.register_pickle_by_value(module)
        with suppress(Exception):  # such as for a module that holds a lock or a connection
            return bytes(cloudpickle.dumps(function))
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)
    return bytes(cloudpickle.dumps(function))
