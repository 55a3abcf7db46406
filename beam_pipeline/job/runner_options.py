"""Beam's own options: checks them, and says where the job is to run."""

import argparse
import importlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import extra_hint, quoted, suggestion
from beam_pipeline.job import internals

_DASK = "apache_beam.runners.dask.dask_runner"
_LOCAL = ("", "direct", "switchingdirect", "fnapi", "bundlebaseddirect")


@dataclass(frozen=True)
class Target:
    runner: str = ""  # "dataflow", "flink", "dask", ...; "" for this machine
    options: Any = None  # Beam's PipelineOptions, for a cluster
    local_options: dict[str, Any] = field(default_factory=dict)


def find_target(given: Any, own_flags: Sequence[str] = ()) -> Target:
    """`given` is None, a list of flags, or PipelineOptions. None needs no import of Beam."""
    if given is None or (isinstance(given, list | tuple) and not given):
        return Target()
    from apache_beam.options.pipeline_options import PipelineOptions, StandardOptions
    from apache_beam.runners import create_runner

    if isinstance(given, list | tuple):
        if any(re.match(r"--dask_|(--runner=)?dask(runner)?$", flag.lower()) for flag in given):
            _load_dask()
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
        return Target(local_options={k: v for k, v in values.items() if k != "runner"})
    if name == "dask":
        _load_dask()
        standard.runner = f"{_DASK}.DaskRunner"
    elif isinstance(runner, str):
        try:
            create_runner(runner)
        except ValueError:
            known = "DirectRunner, DataflowRunner, FlinkRunner, DaskRunner or PortableRunner"
            raise UsageError(f"--runner {quoted(runner)} is unknown. Try {known}.") from None
        except ImportError as error:
            needs = extra_hint("gcp") if name == "dataflow" else f"more packages: {error}"
            raise UsageError(f"{runner} needs {needs}") from None
    return Target(name, given)


def _load_dask() -> None:
    """Beam knows Dask's options only once its runner is imported."""
    try:
        importlib.import_module("distributed")
        importlib.import_module(_DASK)
    except ImportError:
        raise UsageError(f"DaskRunner needs {extra_hint('dask')}") from None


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
