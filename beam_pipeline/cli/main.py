"""Parses the command line, runs a command, and turns its errors into an exit status."""

import argparse
import atexit
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NoReturn

from beam_pipeline.cli import audit, convert, demo, extract, inspect, preview, verify
from beam_pipeline.cli.console import report_error, set_up_logging, set_up_streams
from beam_pipeline.core.errors import Error, UsageError
from beam_pipeline.core.system.processes import END_SIGNALS
from beam_pipeline.core.system.resources import allow_open_files

_COMMANDS = (convert, inspect, verify, audit, preview, extract, demo)


class _Parser(argparse.ArgumentParser):
    """An ArgumentParser that raises UsageError, instead of printing the usage and exiting."""

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See `{self.prog} --help`.")


class _ShowVersion(argparse.Action):
    """Looks the version up only when it is asked for, since that slows every start."""

    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib import metadata

        try:
            print(f"img2tfrecord {metadata.version('img2tfrecord')}")
        except metadata.PackageNotFoundError:
            print("img2tfrecord, run from its source without being installed")
        parser.exit()


def build_parser() -> argparse.ArgumentParser:
    """Returns the parser, with a subcommand for each module in `_COMMANDS`."""
    parser = _Parser(
        prog="img2tfrecord",
        description="Turn labelled images into sharded TFRecords. Start with `img2tfrecord demo`.",
        allow_abbrev=False,
    )
    parser.add_argument(
        "--version", action=_ShowVersion, nargs=0, help="show the version, and exit"
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for module in _COMMANDS:
        summary = module.__doc__ or ""
        name = module.__name__.rpartition(".")[2]
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        # Only a command that passes unknown flags on to Beam returns its own.
        flags = module.add_arguments(command) or []
        command.add_argument(
            "--verbose", action="store_true", help="show the libraries' logs, and tracebacks"
        )
        command.set_defaults(run=module.run, own_flags=flags)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one command, and returns its exit status.

    Args:
        argv: The words after the program's name. Without them, those of `sys.argv` are used, and
            the process is assumed to end when this function returns.
    """
    if argv is not None:
        return _run(list(argv) or ["--help"])
    # Exit handlers run in reverse order, so ours is registered first, before the status is known.
    status_holder: list[int] = []
    atexit.register(_exit_without_grpc_shutdown, status_holder)
    status = _run(sys.argv[1:] or ["--help"])
    status_holder.append(status)
    return status


def _exit_without_grpc_shutdown(status_holder: list[int]) -> None:
    """Ends the process at once, if it has loaded gRPC.

    Python's own shutdown kills the threads that Beam leaves in gRPC, which can abort the process.
    """
    if status_holder and "grpc" in sys.modules:
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError):
                stream.flush()
        os._exit(status_holder[0])


def _run(words: list[str]) -> int:
    """Runs the command, and turns its errors and interruptions into an exit status."""
    verbose = "--verbose" in words
    set_up_streams()
    _set_up_signals()
    allow_open_files()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy's idle threads spin as it loads
    try:
        arguments = _parse(words)
        set_up_logging(verbose, getattr(arguments, "quiet", False))
        status: int = arguments.run(arguments)
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        hint = " Run the same command again to go on." if words[0] == "convert" else ""
        print(f"\nInterrupted.{hint}", file=sys.stderr)
        return 130
    except _Terminated as terminated:
        signal.raise_signal(terminated.signal_number)  # so that our parent sees the true cause
        return 1
    except BrokenPipeError:  # as in `img2tfrecord inspect out | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (Error, OSError, MemoryError) as error:
        if verbose:
            traceback.print_exc()
        report_error(str(error) or type(error).__name__)
        return 2 if isinstance(error, UsageError) else 1


def _parse(words: list[str]) -> argparse.Namespace:
    """Parses the command line. The words that we do not know become `beam_flags`."""
    arguments, unknown = build_parser().parse_known_args(words)
    if unknown and not arguments.own_flags:
        raise UsageError(f"`{arguments.command}` does not take {unknown[0]}.")
    if arguments.command == "convert" and _has_flag_before(arguments.output, unknown, words):
        raise UsageError(f"Put SOURCE and OUTPUT first, before {unknown[0]}.")
    arguments.beam_flags = unknown
    return arguments


def _has_flag_before(output: str, unknown: list[str], words: list[str]) -> bool:
    """Returns whether an unknown flag without "=" comes before OUTPUT.

    There, argparse would take the flag's value for SOURCE or OUTPUT.
    """
    flag = next((word for word in unknown if word.startswith("-") and "=" not in word), None)
    return flag is not None and output not in words[: words.index(flag)]


class _Terminated(BaseException):
    """A signal asked the process to end. As this unwinds the stack, temporary files are removed."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(signal_number)
        self.signal_number = signal_number


def _set_up_signals() -> None:
    """Makes Ctrl-C, SIGTERM and their like raise exceptions, so that clean-up code runs."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for signal_number in END_SIGNALS:
        if signal.getsignal(signal_number) == signal.SIG_DFL:  # under nohup, SIGHUP stays ignored
            signal.signal(signal_number, _raise_terminated)


def _raise_terminated(signal_number: int, _frame: object) -> NoReturn:
    signal.signal(signal_number, signal.SIG_DFL)  # a second signal ends the process at once
    raise _Terminated(signal_number)
