"""Write the images of records as files, with labels that `convert` reads back."""

import argparse

from beam_pipeline.cli.console import report_error
from beam_pipeline.cli.shared_arguments import add_feature_options, add_paths, feature_options
from beam_pipeline.core.messages import counted, printable
from beam_pipeline.core.options import check_range


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_paths(parser)
    parser.add_argument("out", metavar="DIR", help="a local folder, in which nothing is replaced")
    parser.add_argument("--split", metavar="NAME", help="only this split (default: all)")
    parser.add_argument("--name", metavar="FILENAME", help="only the records of this file name")
    parser.add_argument("--count", metavar="N", type=int, help="only the first N")
    add_feature_options(parser)


def run(arguments: argparse.Namespace) -> int:
    """Extracts the images, and returns 1 if a record gave none, or else 0."""
    check_range("--count", arguments.count, 1)
    from beam_pipeline.tools.extract import Choice, extract

    choice = Choice(arguments.split, arguments.name, arguments.count)
    num_images, faults = extract(arguments.paths, arguments.out, choice, feature_options(arguments))
    print(f"Wrote {counted(num_images, 'image')} to {printable(arguments.out)}.")
    if faults:
        report_error(f"{counted(len(faults), 'record')} gave none. The first is {faults[0]}.")
    return 1 if faults else 0
