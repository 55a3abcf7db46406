"""Runs the code blocks of a page in the current folder, as a reader would."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from beam_pipeline.cli.main import main
from tests.docs.markdown import Block, code_blocks
from tests.support.environments import run_with_torch
from tests.support.making import ROOT

_SHELL_FUNCTIONS = f"""
set -o pipefail
python() {{ {shlex.quote(sys.executable)} "$@"; }}
img2tfrecord() {{ python -m beam_pipeline "$@"; }}
"""


def run_page(text: str, names: dict, capfd) -> None:
    """Runs a page's blocks in order, and checks the output that the page shows.

    Args:
        text: The page.
        names: The namespace that its Python blocks share.
        capfd: pytest's fixture, which captures what each block prints.
    """
    printed = None
    for block in code_blocks(text):
        try:
            if block.is_runnable:
                capfd.readouterr()
                _run_block(block, names)
                printed = "".join(capfd.readouterr())
            elif "not run" in block.directives:
                printed = None
            elif "output" in block.directives:
                assert printed is not None, "no block that is run comes before this output"
                _check_output(block.code, printed)
        except Exception as error:
            error.add_note(f"In the block at line {block.line} of the page:\n{block.code}")
            raise


def _run_block(block: Block, names: dict) -> None:
    if block.language == "sh":
        *earlier, last = _commands(block.code)
        for command in earlier:
            _run_command(command, expected_status=0)
        _run_command(last, int(block.directives.get("exit status", 0)))
    elif block.directives.get("environment") == "torch":
        script = Path(f"block_{block.line}.py")  # a file, since spawned workers import it
        script.write_text(block.code, encoding="utf-8")
        print(run_with_torch(script))
    else:
        exec(compile(block.code, f"<block at line {block.line}>", "exec"), names)


def _commands(script: str) -> list[str]:
    """Splits a script into commands. A loop or a here-document is one command."""
    commands, pending = [], ""
    for line in script.splitlines(keepends=True):
        if not pending and (not line.strip() or line.lstrip().startswith("#")):
            continue
        pending += line
        if not line.endswith("\\\n") and _is_complete(pending):
            commands.append(pending)
            pending = ""
    assert not pending, f"this command does not end: {pending}"
    return commands


def _is_complete(command: str) -> bool:
    parsed = subprocess.run(["bash", "-n"], input=command, capture_output=True, text=True)
    return parsed.returncode == 0 and not parsed.stderr  # an open here-document only warns


def _run_command(command: str, expected_status: int) -> None:
    if re.match(r"\s*img2tfrecord\s", command) and not _has_shell_operator(command):
        status = _run_in_process(command)
    else:
        status = _run_in_bash(command)
    assert status == expected_status, f"exit status {status} from: {command}"


def _has_shell_operator(command: str) -> bool:
    unquoted = re.sub(r"""'[^']*'|"[^"]*"|\s#.*""", "", command)
    return bool(re.search(r"[|&;<>]", unquoted))


def _run_in_process(command: str) -> int:
    """Runs img2tfrecord here, on the words that bash makes of the command."""
    expanded = subprocess.check_output(["bash", "-c", f"printf '%s\\0' {command}"], text=True)
    _program, *words = expanded.split("\0")[:-1]
    try:
        return main(words)
    except SystemExit as stopped:  # --help and --version
        return stopped.code


def _run_in_bash(command: str) -> int:
    """Runs a command, and moves this process to the folder in which it ended."""
    read_end, write_end = os.pipe()
    script = f"{_SHELL_FUNCTIONS}trap 'pwd >&{write_end}' EXIT\n{command}"
    variables = {**os.environ, "PYTHONPATH": str(ROOT)}
    with open(read_end) as pipe:
        with open(write_end, "w"):
            done = subprocess.run(["bash", "-c", script], env=variables, pass_fds=[write_end])
        os.chdir(pipe.readline().removesuffix("\n"))
    return done.returncode


def _check_output(shown: str, printed: str) -> None:
    """Checks that each line shown was printed. Runs of spaces are equal, and "…" is any text."""
    printed_lines = [" ".join(line.split()) for line in printed.splitlines()]
    for line in filter(str.strip, shown.splitlines()):
        pattern = ".*".join(re.escape(" ".join(part.split())) for part in line.split("…"))
        is_printed = any(re.search(pattern, candidate) for candidate in printed_lines)
        assert is_printed, f"this line was not printed: {line}\nThe output was:\n{printed}"
