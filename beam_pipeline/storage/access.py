"""Gets the user's fsspec settings for a bucket, and ships their non-secret part to workers."""

import sys
from typing import Any

# For each URL scheme, the names under which fsspec keeps its settings.
_PROTOCOLS = {"s3": ("s3", "s3a"), "gs": ("gs", "gcs")}
# On a worker, this holds the settings that came with the job, by scheme.
_from_launcher: dict[str, dict[str, Any]] = {}


def options(scheme: str) -> dict[str, Any]:
    """Returns the settings for a store's client: this machine's, overridden by the job's."""
    from fsspec.config import conf

    settings: dict[str, Any] = {}
    for protocol in _PROTOCOLS[scheme]:
        settings.update(conf.get(protocol, {}))
    return settings | _from_launcher.get(scheme, {})


def settings_key(scheme: str) -> str:
    """Returns text that changes with the job's settings, so that a reused worker connects anew."""
    return str(_from_launcher.get(scheme))


class Access:
    """Carries the launcher's settings to the workers, by being pickled into a job's graph.

    Unpickling it installs them. They say only who pays and whether to be anonymous, since a graph
    is no place for secrets.
    """

    def __reduce__(self) -> tuple[Any, ...]:
        settings_by_scheme = {}
        if "fsspec" in sys.modules:  # or else no object store has been used
            for scheme in _PROTOCOLS:
                if settings := _non_secret_options(scheme):
                    settings_by_scheme[scheme] = settings
        return _install_settings, (settings_by_scheme,)


def _non_secret_options(scheme: str) -> dict[str, Any]:
    return {
        key: value
        for key, value in options(scheme).items()
        if key in ("anon", "requester_pays") or (key, value) == ("token", "anon")
    }


def _install_settings(settings: dict[str, dict[str, Any]]) -> Access:
    """Runs where an `Access` is unpickled, and makes the launcher's settings apply there."""
    global _from_launcher
    _from_launcher = settings
    return Access()
