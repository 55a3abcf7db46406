"""Check every record's CRC, and every shard against the manifest."""

import argparse

from beam_pipeline.cli.shared_arguments import add_paths
from beam_pipeline.core.messages import counted, printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_paths(parser)
    parser.add_argument("--decode", action="store_true", help="also decode every image")


def run(arguments: argparse.Namespace) -> int:
    """Prints each fault, and returns 1 if there is any, or else 0."""
    from beam_pipeline.dataset.folder import REPAIR_HINT
    from beam_pipeline.tools.verify import verify

    verdict = verify(arguments.paths, arguments.decode)
    for fault in verdict.faults:
        print(printable(fault))
    if verdict.faults:
        hint = f" {REPAIR_HINT}" if verdict.has_manifest else ""
        print(f"FAILED: {counted(len(verdict.faults), 'file')} at fault.{hint}")
        return 1
    caveat = "" if verdict.has_manifest else " Without a manifest, missing records cannot be seen."
    print(f"OK: {counted(verdict.records, 'record')} in {counted(verdict.files, 'file')}.{caveat}")
    return 0
