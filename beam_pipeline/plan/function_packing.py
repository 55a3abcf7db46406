"""Pickles and digests the caller's `decode` or `transform`."""

import base64
import sys
from contextlib import suppress
from types import ModuleType
from typing import Any

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import printable
from beam_pipeline.core.user_functions import UserFunction
from beam_pipeline.plan.function_digest import digest_function, is_own_module


def pack_function(role: str, function: Any) -> UserFunction | None:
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
    return UserFunction(role, digest_function(function), base64.b64encode(pickled).decode())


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
