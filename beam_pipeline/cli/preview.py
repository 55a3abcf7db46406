"""Draw a contact sheet of records, with their labels, boxes and landmarks."""

import argparse

from beam_pipeline.core.messages import counted, printable
from beam_pipeline.core.options import check_range


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="PATH", help="an output folder, a TFRecord file, or a glob")
    parser.add_argument("more", nargs="*", help=argparse.SUPPRESS)
    parser.add_argument("--out", metavar="FILE.png", required=True, help="the picture to write")
    parser.add_argument("--split", metavar="NAME", help="the split to show (default: the first)")
    parser.add_argument("--count", metavar="N", type=int, default=24, help="(default: 24)")


def run(arguments: argparse.Namespace) -> int:
    check_range("--count", arguments.count, 1, 1000)
    from beam_pipeline.tools.preview import preview

    patterns = [arguments.path, *arguments.more]
    count = preview(patterns, arguments.out, arguments.split, arguments.count)
    print(f"Drew {counted(count, 'record')} in {printable(arguments.out)}.")
    return 0
