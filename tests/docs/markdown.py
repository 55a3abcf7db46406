"""Finds the project's Markdown pages, and parses their code blocks, links and headings."""

import re
import textwrap
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from tests.support.making import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]

_BLOCK = re.compile(
    r"(?P<comments>(?:^ *<!--.*-->\n)*)"
    r"^(?P<indent> *)```(?P<language>\w*)\n(?P<code>(?:.*\n)*?)(?P=indent)```$",
    re.MULTILINE,
)
_DIRECTIVE = re.compile(r"not run: .+|exit status: \d+|environment: torch|output")


@dataclass(frozen=True)
class Block:
    """A fenced code block, with the directives in the comments just above it."""

    line: int
    language: str
    code: str
    directives: dict[str, str]

    @property
    def is_runnable(self) -> bool:
        return self.language in ("sh", "python") and "not run" not in self.directives


def page_name(page: Path) -> str:
    """Returns a page's path below docs/, or "README.md"."""
    return page.relative_to(ROOT).as_posix().removeprefix("docs/")


def code_blocks(text: str) -> list[Block]:
    blocks = []
    for match in _BLOCK.finditer(text):
        line = text.count("\n", 0, match.start("language")) + 1
        directives = {}
        for comment in re.findall(r"<!-- *(.*?) *-->", match["comments"]):
            if not _DIRECTIVE.fullmatch(comment):
                raise ValueError(f"line {line}: unknown directive {comment!r}")
            name, _, value = comment.partition(": ")
            directives[name] = value
        blocks.append(Block(line, match["language"], textwrap.dedent(match["code"]), directives))
    return blocks


def links(text: str) -> list[str]:
    """Returns the targets of the links and images that point into the repository."""
    prose = re.sub(r"`[^`\n]*`", "", _BLOCK.sub("", text))
    targets = re.findall(r"\]\(([^)\s]+)\)", prose)
    return [target for target in targets if not re.match(r"\w+:", target)]


def anchors(text: str) -> set[str]:
    """Returns the anchors that GitHub gives to the headings."""
    seen = Counter()
    found = set()
    for heading in re.findall(r"^#+ (.*)", _BLOCK.sub("", text), re.MULTILINE):
        without_targets = re.sub(r"\]\([^)]*\)", "", heading)
        anchor = re.sub(r"[^\w -]", "", without_targets.strip().lower()).replace(" ", "-")
        found.add(f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor)
        seen[anchor] += 1
    return found
