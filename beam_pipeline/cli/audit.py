"""Find copies, leaks between splits, and odd images, in anyone's records."""

import argparse
import json
import os
import sys
from contextlib import closing
from pathlib import Path

from beam_pipeline.cli.console import report_error
from beam_pipeline.cli.shared_arguments import add_feature_options, add_paths, feature_options
from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import listed, log, printable
from beam_pipeline.core.options import check_choice, check_range

# The values of --fail-on, which are also keys of the audit's JSON.
_FINDING_KINDS = (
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
    """Adds the command's arguments. Returns its flags, to tell a mistyped one from Beam's."""
    parser.epilog = (
        "Beam's own options, such as --runner, pass through. Exit status: 0 nothing of --fail-on "
        "was found, 1 it was or the audit failed, 2 wrong usage."
    )
    add_paths(parser)
    parser.add_argument("--json", action="store_true", help="print JSON, for scripts")
    parser.add_argument("--out", metavar="REPORT.html", help="also write a page with thumbnails")
    parser.add_argument(
        "--write-exclude",
        metavar="FILE",
        help="add to FILE the copies to drop so that no leak remains, for `convert --exclude`",
    )
    parser.add_argument(
        "--fail-on",
        metavar="KINDS",
        default="leaks,unreadable",
        help=f"none, or some of {', '.join(_FINDING_KINDS)} (default: leaks,unreadable)",
    )
    parser.add_argument("--workers", metavar="N", type=int, help="cores to use (default: all)")
    add_feature_options(parser)
    return ["--json", "--out", "--write-exclude", "--fail-on", "--workers"]


def run(arguments: argparse.Namespace) -> int:
    """Audits the records, and returns 1 if that finds anything that --fail-on names, or else 0."""
    failing_kinds = [kind.strip() for kind in arguments.fail_on.split(",") if kind != "none"]
    for kind in failing_kinds:
        check_choice("--fail-on", kind, _FINDING_KINDS)
    check_range("--workers", arguments.workers, 1)
    if arguments.out:
        _check_report_path(Path(arguments.out))
    from beam_pipeline.runners.targets import find_target

    make_runner = find_target(arguments.beam_flags, arguments.own_flags, owns_process=True)
    detach = False
    with closing(make_runner(detach, arguments.workers)) as runner:
        runner.start()  # it imports Beam while we import the rest
        from beam_pipeline.audit.exclude_file import ExcludeFile
        from beam_pipeline.audit.page import page
        from beam_pipeline.audit.summary import summary_lines
        from beam_pipeline.job.auditing import audit

        exclude_file = None
        if arguments.write_exclude is not None:
            exclude_file = ExcludeFile(arguments.write_exclude, arguments.paths)
        findings, recovery = audit(arguments.paths, feature_options(arguments), runner)
    report = findings.to_json()
    lines = map(printable, summary_lines(report))
    print(json.dumps(report, indent=1) if arguments.json else "\n".join(lines))
    if arguments.out:
        text = page(listed(arguments.paths, 2), findings, report, recovery)
        Path(arguments.out).write_text(text, "utf-8")
        log.info(f"Wrote {printable(arguments.out)}.")
    if exclude_file:
        advice = "\n".join(map(printable, exclude_file.write(findings)))
        print(advice, file=sys.stderr if arguments.json else sys.stdout)
    if failed := [kind for kind in failing_kinds if report[kind]]:
        report_error(f"The audit found: {listed(failed)}. --fail-on chooses what is an error.")
    return 1 if failed else 0


def _check_report_path(path: Path) -> None:
    """Checks --out up front, so that a wrong path does not waste an audit, which can be long."""
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise UsageError(f"--out is {printable(os.fspath(path))}, but must be a file NAME.html.")
    if not path.parent.is_dir():
        raise UsageError(f"--out: there is no local folder {printable(os.fspath(path.parent))}.")
