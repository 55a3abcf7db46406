"""Beam's own options: checks them, and says where the job is to run."""

import argparse
import re
from collections.abc import Callable, Sequence
from functools import partial
from pkgutil import resolve_name
from typing import Any, TypeAlias

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import extra_hint, quoted, suggestion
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

# Makes a runner, given --detach and --workers.
Target: TypeAlias = Callable[[bool, int | None], Runner]


def find_target(given: Any, own_flags: Sequence[str] = ()) -> Target:
    """`given` is None, a list of flags, or PipelineOptions. None needs no import of Beam."""
    if given is None or (isinstance(given, list | tuple) and not given):
        return partial(LocalRunner, {})
    from apache_beam.options.pipeline_options import PipelineOptions, StandardOptions

    if isinstance(given, list | tuple):
        if any(re.match(r"--dask_|(--runner=)?dask(runner)?$", flag.lower()) for flag in given):
            _load("dask", "DaskRunner")  # which defines those flags
        _check_flags(given, own_flags)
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
        values = given.get_all_options(drop_default=True)
        return partial(LocalRunner, {k: v for k, v in values.items() if k != "runner"})
    kind, standard.runner = _load(name, runner)
    return partial(kind, given)


def _load(name: str, runner: Any) -> tuple[Any, Any]:
    """Our class for a cluster, and Beam's runner for it."""
    kind = resolve_name(f"{__package__}.{_CLUSTERS.get(name, 'portable:JobServiceRunner')}")
    try:
        return kind, kind.load(runner)
    except ValueError:
        known = "DirectRunner, DataflowRunner, FlinkRunner, DaskRunner or PortableRunner"
        raise UsageError(f"--runner {quoted(runner)} is unknown. Try {known}.") from None
    except ImportError as error:
        needs = extra_hint(kind.extra) if kind.extra else f"more packages: {error}"
        raise UsageError(f"{runner} needs {needs}") from None


def _check_flags(flags: Sequence[str], own_flags: Sequence[str]) -> None:
    try:
        unknown, known = internals.unknown_flags(flags)
    except argparse.ArgumentError as error:
        raise UsageError(f"Beam's {error}.") from None
    if unknown and unknown[0].startswith("-"):
        flag = unknown[0].partition("=")[0]
        near = suggestion(flag, [*own_flags, *known])
        raise UsageError(f"Neither img2tfrecord nor Beam has the option {quoted(flag)}.{near}")
    if unknown:
        raise UsageError(f"Unexpected argument {quoted(unknown[0])}.")
