"""Show what a dataset, or anyone's TFRecord files, hold."""

import argparse
import json

from beam_pipeline.cli.shared_arguments import add_paths


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_paths(parser)
    parser.add_argument("--json", action="store_true", help="print JSON, for scripts")


def run(arguments: argparse.Namespace) -> int:
    """Prints a description of the records, as text or as JSON."""
    from beam_pipeline.tools.inspect import inspect

    report = inspect(arguments.paths)
    print(json.dumps(report.data, indent=1) if arguments.json else "\n".join(report.lines))
    return 0
