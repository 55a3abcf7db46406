"""The caller's `decode` or `transform`, in a form that any worker can run.

The pickle lies only among a job's unfinished work. A dataset holds just the function's digest.
"""

import base64
import pickle
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from beam_pipeline.core.errors import JobError, Rejected
from beam_pipeline.core.messages import printable


@dataclass(frozen=True)
class UserFunction:
    """A packed function. Calling it raises Rejected in place of whatever the function raises."""

    role: str  # decode or transform
    digest: str
    pickled: str  # in base64

    def __reduce__(self) -> tuple[Any, ...]:
        """Leaves the copies that this process has loaded out of the pickle."""
        return UserFunction, (self.role, self.digest, self.pickled)

    @cached_property
    def _idle_copies(self) -> list[Any]:
        """The loaded copies that no thread is using. A function need not be safe in threads."""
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
