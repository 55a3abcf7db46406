"""Draw a contact sheet of records, with their labels and annotations."""

import argparse

from beam_pipeline.cli.shared_arguments import add_paths
from beam_pipeline.core.messages import counted, printable
from beam_pipeline.core.options import check_range


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_paths(parser)
    parser.add_argument("--out", metavar="FILE.png", required=True, help="the image to write")
    parser.add_argument("--split", metavar="NAME", help="the split to show (default: the first)")
    parser.add_argument("--count", metavar="N", type=int, default=24, help="how many (default: 24)")


def run(arguments: argparse.Namespace) -> int:
    """Draws the contact sheet, and says how many records it shows."""
    check_range("--count", arguments.count, 1, 1000)
    from beam_pipeline.tools.preview import preview

    count = preview(arguments.paths, arguments.out, arguments.split, arguments.count)
    print(f"Drew {counted(count, 'record')} in {printable(arguments.out)}.")
    return 0
