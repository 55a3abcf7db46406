"""Prints the table of docs/reference/performance.md, and draws its chart."""

import argparse
import compileall
import shutil
import sys
from pathlib import Path

from benchmarks import environments
from benchmarks.bench import Bench, run_sections
from benchmarks.sections import SECTIONS

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
parser.add_argument("--repeats", type=int, default=3)
parser.add_argument("--folder", type=Path, default=Path(".cache/benchmarks"), help="needs 30 GB")
parser.add_argument("--against", type=Path, help="another checkout, for `start` and `planning`")
arguments = parser.parse_args()
other = arguments.against and arguments.against.absolute()
if absent := environments.absent():
    message = environments.absence_message(absent)
    print(f"warning: {message} Sections that need one will fail.", file=sys.stderr)

# pip compiles what it installs. PYTHONDONTWRITEBYTECODE would make a checkout do so in each run.
for package in ("beam_pipeline", "benchmarks"):
    for checkout in filter(None, (Path(__file__).parents[1], other)):
        compileall.compile_dir(checkout / package, quiet=1)
bench = Bench(arguments.folder.absolute(), arguments.repeats, other)
failed = run_sections(bench, {name: SECTIONS[name] for name in arguments.only})
shutil.rmtree(bench.out, ignore_errors=True)
if failed:
    sys.exit(f"error: some sections failed. Run them again with --only {' '.join(failed)}")
