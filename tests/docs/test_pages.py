"""Runs every command and snippet of the manual. docs/internals/testing.md has the rules."""

import importlib
import logging
import re
from pathlib import Path

import pytest

from tests.docs.markdown import PAGES, code_blocks, page_name
from tests.docs.running import run_page
from tests.support.without_beam import skip_beam

_INPUTS = Path(__file__).with_name("inputs")
_RUNNABLE_PAGES = [
    page
    for page in PAGES
    if any(block.is_runnable for block in code_blocks(page.read_text(encoding="utf-8")))
]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(monkeypatch, tmp_path):
    skip_beam(monkeypatch)
    monkeypatch.chdir(tmp_path)
    # The command sets up our logger for the rest of its process, which here is pytest's.
    logger = logging.getLogger("img2tfrecord")
    monkeypatch.setattr(logger, "handlers", [])
    monkeypatch.setattr(logger, "propagate", True)
    level = logger.level
    yield
    logger.setLevel(level)


def _inputs_name(page):
    """Returns "how_to_tiles_and_crops" for docs/how-to/tiles-and-crops.md."""
    return re.sub(r"[/-]", "_", page_name(page).removesuffix(".md").lower())


@pytest.mark.slow
@pytest.mark.parametrize("page", _RUNNABLE_PAGES, ids=_inputs_name)
def test_a_page_runs_as_written(page, capfd, monkeypatch, tmp_path):
    inputs = None
    if (_INPUTS / f"{_inputs_name(page)}.py").exists():
        inputs = importlib.import_module(f"tests.docs.inputs.{_inputs_name(page)}")
    names = {"__name__": "__main__"}
    if hasattr(inputs, "prepare"):
        names.update(inputs.prepare() or {})
    try:
        run_page(page.read_text(encoding="utf-8"), names, capfd)
        monkeypatch.chdir(tmp_path)
        if hasattr(inputs, "check"):
            inputs.check(names)
    finally:
        if hasattr(inputs, "clean_up"):
            inputs.clean_up(names)


def test_every_inputs_module_belongs_to_a_page():
    modules = {path.stem for path in _INPUTS.glob("*.py")}
    assert modules <= {_inputs_name(page) for page in _RUNNABLE_PAGES}


def test_blocks_share_a_folder_and_a_namespace(capfd):
    page = """
```sh
mkdir below && cd below  # a comment
cat > note.txt <<END
two words
END
img2tfrecord convert \\
  --help
```
<!-- output -->
```text
usage: … convert
```
<!-- exit status: 2 -->
```sh
img2tfrecord inspect --wrong
```
<!-- not run: an installation -->
```sh
false
```
```python
from pathlib import Path
```
```python
words = Path("../below/note.txt").read_text().split()
```
"""
    run_page(page, names := {}, capfd)
    assert names["words"] == ["two", "words"]


@pytest.mark.parametrize(
    ("page", "message"),
    [
        ("```sh\nfalse\ntrue\n```", "exit status 1"),
        ("```sh\nfalse | cat\n```", "exit status 1"),
        ("```sh\nimg2tfrecord convert\n```", "exit status 2"),
        ("<!-- exit status: 1 -->\n```sh\ntrue\n```", "exit status 0"),
        ("- A list:\n\n  ```python\n  1 / 0\n  ```", "division by zero"),
        ("```sh\necho one\n```\n<!-- output -->\n```text\ntwo\n```", "was not printed"),
        ("<!-- not run -->\n```sh\ntrue\n```", "unknown directive"),
    ],
)
def test_a_wrong_page_fails(page, message, capfd):
    with pytest.raises((AssertionError, ValueError, ZeroDivisionError), match=message):
        run_page(page, {}, capfd)
