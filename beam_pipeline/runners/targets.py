"""Beam's own options: checks them, and says where the job is to run."""

import argparse
import logging
import re
import threading
from collections.abc import Callable, Sequence
from functools import partial
from pkgutil import resolve_name
from typing import Any, TypeAlias

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import extra_hint, listed, log, quoted, suggestion
from beam_pipeline.pipeline import internals
from beam_pipeline.runners.base import Runner
from beam_pipeline.runners.local import LocalRunner

_LOCAL = ("", "direct", "switchingdirect", "fnapi", "bundlebaseddirect")
_CLUSTERS = {
    "dask": "dask:DaskRunner",
    "dataflow": "dataflow:DataflowRunner",
    "flink": "portable:FlinkRunner",
    "portable": "portable:PortableRunner",
    "prism": "portable:PrismRunner",
}
_RUNNERS_FLAG = re.compile(r"--[a-z][a-z0-9]*((_[a-z0-9]+)+|([A-Z][a-z0-9]*)+)")

# Makes a runner, given --detach and --workers.
Target: TypeAlias = Callable[[bool, int | None], Runner]


def find_target(given: Any, own_flags: Sequence[str] = (), owns_process: bool = False) -> Target:
    """Checks Beam's options, and returns a function that makes the runner that they name.

    `given` is None, a list of flags, or PipelineOptions. None needs no import of Beam.
    Beam and gRPC are patched only in a process that is ours, as the command's is.
    """
    if given is None or (isinstance(given, list | tuple) and not given):
        return partial(LocalRunner, {})
    from apache_beam.options.pipeline_options import (
        GoogleCloudOptions,
        PipelineOptions,
        StandardOptions,
    )

    unknown: list[str] = []
    known: list[str] = []
    if isinstance(given, list | tuple):
        if any(re.match(r"--dask_|(--runner=)?dask(runner)?$", flag.lower()) for flag in given):
            _load("dask", "DaskRunner")  # which defines those flags
        try:
            unknown, known = internals.unknown_flags(given)
        except argparse.ArgumentError as error:
            raise UsageError(f"Beam's {error}.") from None
        given = PipelineOptions(list(given))
    elif not isinstance(given, PipelineOptions):
        raise UsageError("pipeline_options must be Beam's PipelineOptions, or a list of flags.")
    standard = given.view_as(StandardOptions)
    if standard.streaming:
        raise UsageError("--streaming cannot be used: a conversion is a batch job.")
    runner = standard.runner or ""
    name = runner if isinstance(runner, str) else type(runner).__name__
    name = name.rpartition(".")[2].lower().removesuffix("runner")
    if name in _LOCAL:
        _refuse(unknown, own_flags, known)
        values = given.get_all_options(drop_default=True)
        return partial(LocalRunner, {k: v for k, v in values.items() if k != "runner"})
    kind, standard.runner = _load(name, runner)
    if kind.has_own_options:
        unknown = _pass_on(unknown, [*own_flags, *known])
    _refuse(unknown, own_flags, known)
    if owns_process:
        internals.listen_on_loopback_only()  # what Beam serves from here, it calls localhost
        if not log.isEnabledFor(logging.DEBUG):  # Beam's threads fail loudly when a runner goes
            threading.excepthook = lambda _: None
        if given.view_as(GoogleCloudOptions).no_auth:
            internals.skip_google_credentials()
    return partial(kind, given)


def _load(name: str, runner: Any) -> tuple[Any, Any]:
    """Returns our class for a cluster, and Beam's runner for it."""
    kind = resolve_name(f"{__package__}.{_CLUSTERS.get(name, 'portable:JobServiceRunner')}")
    try:
        return kind, kind.load(runner)
    except ValueError:
        known = "DirectRunner, DataflowRunner, FlinkRunner, DaskRunner or PortableRunner"
        raise UsageError(f"--runner {quoted(runner)} is unknown. Try {known}.") from None
    except ImportError as error:
        needs = extra_hint(kind.extra) if kind.extra else f"more packages: {error}"
        raise UsageError(f"{runner} needs {needs}") from None


def _pass_on(unknown: Sequence[str], known: Sequence[str]) -> list[str]:
    """Logs the options that only a runner's Java side can know, and returns the other words."""
    words, passed = list(unknown), []
    while words and _RUNNERS_FLAG.fullmatch(flag := words[0].partition("=")[0]):
        if suggestion(flag, known, cutoff=0.9) or suggestion(flag.replace("_", "-"), known, 0.9):
            break  # a slip in one that we know
        passed.append(flag)
        is_bare = words.pop(0) == flag
        if is_bare and words and not words[0].startswith("-"):
            del words[0]  # its value
    if passed and not words:
        log.info(f"Passed on unchecked, as the runner's own: {listed(passed, 20)}.")
    return words


def _refuse(unknown: Sequence[str], own_flags: Sequence[str], beams_flags: Sequence[str]) -> None:
    if unknown and unknown[0].startswith("-"):
        flag = unknown[0].partition("=")[0]
        # Beam has hundreds of options, of which one is faintly like any word.
        near = suggestion(flag, [*own_flags, *beams_flags], cutoff=0.87)
        near = near or suggestion(flag, own_flags, cutoff=0.75)
        raise UsageError(f"Neither img2tfrecord nor Beam has the option {quoted(flag)}.{near}")
    if unknown:
        raise UsageError(f"Unexpected argument {quoted(unknown[0])}.")
