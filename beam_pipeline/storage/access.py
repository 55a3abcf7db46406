"""The way into a bucket: fsspec's own settings, and the part of them that travels with a job."""

import sys
from typing import Any

_PROTOCOLS = {"s3": ("s3", "s3a"), "gs": ("gs", "gcs")}
_from_launcher: dict[str, dict[str, Any]] = {}


def options(scheme: str) -> dict[str, Any]:
    """What the user has set for the store's client."""
    from fsspec.config import conf

    own = {key: value for name in _PROTOCOLS[scheme] for key, value in conf.get(name, {}).items()}
    return own | _from_launcher.get(scheme, {})


def adopted(scheme: str) -> str:
    """Changes when a job brings other settings, so that a lasting worker connects anew."""
    return str(_from_launcher.get(scheme))


class Access:
    """Pickled into a job's graph, it tells the workers who pays and whether to be anonymous.

    A graph is no place for secrets, so nothing else travels.
    """

    def __reduce__(self) -> tuple[Any, ...]:
        schemes = _PROTOCOLS if "fsspec" in sys.modules else ()  # or no store has been used
        return _adopt, ({scheme: found for scheme in schemes if (found := _public(scheme))},)


def _public(scheme: str) -> dict[str, Any]:
    return {
        key: value
        for key, value in options(scheme).items()
        if key in ("anon", "requester_pays") or (key, value) == ("token", "anon")
    }


def _adopt(settings: dict[str, dict[str, Any]]) -> Access:
    global _from_launcher
    _from_launcher = settings
    return Access()
