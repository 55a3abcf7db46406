"""docs/reference/commands.md has every command, and the flags of each one's --help."""

import re

import pytest

from beam_pipeline.cli.main import build_parser
from tests.support.making import ROOT

_PAGE = (ROOT / "docs/reference/commands.md").read_text(encoding="utf-8")
_SHARED_SECTION = "For all commands"
_FLAG = re.compile(r"(?<![\w-])--?[a-z][\w-]*")


def _help(capsys, *command):
    with pytest.raises(SystemExit):
        build_parser().parse_args([*command, "--help"])
    return capsys.readouterr().out


def _flags_in_help(text):
    """Returns the flags that a --help defines, without those that its sentences only mention."""
    definitions = re.findall(r"^  (-\S+(?: \S+)*)", text, re.MULTILINE)
    return set(_FLAG.findall(" ".join(definitions)))


def _flags_in_section(heading):
    """Returns the flags that have a row in one of a section's tables of options."""
    section = _PAGE.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    tables = re.findall(r"^\| Option \|.*\n((?:\|.*\n)+)", section, re.MULTILINE)
    first_cells = [row.split("|")[1] for table in tables for row in table.splitlines()]
    return set(_FLAG.findall(" ".join(first_cells)))


def _commands():
    return re.findall(r"^    (\w+)", build_parser().format_help(), re.MULTILINE)


def test_the_page_lists_every_command_and_has_a_section_for_it():
    listed = re.findall(r"^\| \[`(\w+)`\]\(#\1\)", _PAGE, re.MULTILINE)
    assert "convert" in listed and sorted(listed) == sorted(_commands())
    assert [command for command in listed if f"\n## {command}\n" not in _PAGE] == []


def test_the_shared_section_has_the_flags_of_the_program_and_of_every_command(capsys):
    in_every_command = set.intersection(
        *(_flags_in_help(_help(capsys, command)) for command in _commands())
    )
    assert _flags_in_section(_SHARED_SECTION) == _flags_in_help(_help(capsys)) | in_every_command


@pytest.mark.parametrize("command", _commands())
def test_a_section_has_exactly_the_flags_of_its_command(command, capsys):
    flags = _flags_in_help(_help(capsys, command))
    assert "--help" in flags
    assert _flags_in_section(command) == flags - _flags_in_section(_SHARED_SECTION)
