"""Show what a dataset, or anyone's TFRecord files, hold."""

import argparse
import json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="PATH", help="an output folder, a TFRecord file, or a glob")
    parser.add_argument("more", nargs="*", help=argparse.SUPPRESS)  # a glob that the shell expanded
    parser.add_argument("--json", action="store_true", help="print JSON, for scripts")


def run(arguments: argparse.Namespace) -> int:
    from beam_pipeline.tools.inspect import inspect

    report = inspect([arguments.path, *arguments.more])
    print(json.dumps(report.data, indent=1) if arguments.json else "\n".join(report.lines))
    return 0
