"""Find copies, leaks between splits, and odd images, in anyone's records."""

import argparse
import json
import os
from contextlib import closing
from pathlib import Path

from beam_pipeline.cli.console import report_error
from beam_pipeline.cli.records import add_feature_options, add_paths, feature_options
from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import listed, log, printable
from beam_pipeline.core.options import check_choice, check_range

_FAULTS = (
    "leaks",
    "conflicts",
    "duplicates",
    "identical",
    "blank",
    "tiny",
    "extreme",
    "unreadable",
)


def add_arguments(parser: argparse.ArgumentParser) -> list[str]:
    parser.epilog = (
        "Beam's own options, such as --runner, pass through. Exit status: 0 nothing of --fail-on "
        "was found, 1 it was or the audit failed, 2 wrong usage."
    )
    add_paths(parser)
    parser.add_argument("--json", action="store_true", help="print JSON, for scripts")
    parser.add_argument("--out", metavar="REPORT.html", help="also write a page with thumbnails")
    parser.add_argument(
        "--fail-on",
        metavar="KINDS",
        default="leaks,unreadable",
        help=f"none, or some of {', '.join(_FAULTS)} (default: leaks,unreadable)",
    )
    parser.add_argument("--workers", metavar="N", type=int, help="cores to use (default: all)")
    add_feature_options(parser)
    return ["--json", "--out", "--fail-on", "--workers"]


def run(arguments: argparse.Namespace) -> int:
    failing = [kind.strip() for kind in arguments.fail_on.split(",") if kind != "none"]
    for kind in failing:
        check_choice("--fail-on", kind, _FAULTS)
    check_range("--workers", arguments.workers, 1)
    if arguments.out:
        _check_page(Path(arguments.out))
    from beam_pipeline.runners.targets import find_target

    target = find_target(arguments.beam_flags, arguments.own_flags, owns_process=True)
    with closing(target(False, arguments.workers)) as runner:
        runner.start()  # it imports Beam while we import the rest
        from beam_pipeline.audit.page import page
        from beam_pipeline.audit.summary import summary_lines
        from beam_pipeline.job.auditing import audit

        found, recovery = audit(arguments.paths, feature_options(arguments), runner)
    data = found.to_json()
    lines = map(printable, summary_lines(data))
    print(json.dumps(data, indent=1) if arguments.json else "\n".join(lines))
    if arguments.out:
        text = page(listed(arguments.paths, 2), found, data, recovery)
        Path(arguments.out).write_text(text, "utf-8")
        log.info(f"Wrote {printable(arguments.out)}.")
    if failed := [kind for kind in failing if data[kind]]:
        report_error(f"The audit found: {listed(failed)}. --fail-on chooses what is an error.")
    return 1 if failed else 0


def _check_page(path: Path) -> None:
    """Before the pass, which can be long."""
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise UsageError(f"--out is {printable(os.fspath(path))}, but must be a file NAME.html.")
    if not path.parent.is_dir():
        raise UsageError(f"--out: there is no local folder {printable(os.fspath(path.parent))}.")
