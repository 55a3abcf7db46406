"""Reads the captions of Flickr8k and Flickr30k, whose lines are `NAME.jpg#0`, a tab and a text.

From the dataset's folder, the splits are those of lists such as `Flickr_8k.testImages.txt`.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import listed, quoted
from beam_pipeline.core.names import looks_like_image, split_name
from beam_pipeline.core.vocabulary import is_split_word, words_of
from beam_pipeline.fields.rows import Annotations, Row, Source, SourceInfo
from beam_pipeline.sources.detect.file_tree import folder_of, tree_of
from beam_pipeline.sources.detect.label_advice import as_argument
from beam_pipeline.sources.detect.label_files import MOST_OPENED
from beam_pipeline.sources.detect.nearby_folders import folders_near
from beam_pipeline.sources.detect.pairing import warn_left_out
from beam_pipeline.sources.detect.probe import Evidence, Probe
from beam_pipeline.sources.detect.split_folders import describe_unused_files
from beam_pipeline.sources.text.cells import path_text
from beam_pipeline.sources.text.text_file import TextFile
from beam_pipeline.storage import paths

OPTIONS = ()
_LINE = re.compile(
    r'(?P<quote>"?)(?P<name>[^\t"]+?)#[0-9]+(?P=quote)(?: *(?P<mark>[\t,; ]) *(?P<caption>.*))?'
)
_QUOTED_CELL = re.compile(r'"((?:[^"]|"")*)"')


def detect(probe: Probe) -> Evidence | None:
    """Returns evidence for such a file, or for a folder that has one."""
    if probe.is_folder:
        files = probe.once(_caption_files_of)
        return Evidence(files[0]) if files else None
    return Evidence("names that end in #0") if _has_numbered_names(probe.head) else None


def _has_numbered_names(head: str) -> bool:
    lines = [line.strip() for line in head.splitlines() if line.strip()]
    matches = filter(None, map(_LINE.fullmatch, lines))
    return 2 * sum(looks_like_image(match["name"]) for match in matches) > len(lines)


def _caption_files_of(probe: Probe) -> list[str]:
    """Returns a folder's caption files, but not their lemmatized copies. For `Probe.once`."""
    tree = probe.once(tree_of)
    candidates = tree.ending(".txt", ".token", ".tsv", ".csv")[:MOST_OPENED]
    files = [name for name in candidates if _has_numbered_names(tree.head(name))]
    return [name for name in files if "lemma" not in words_of(name)] or files


def open_source(probe: Probe) -> Source:
    """Opens a caption file, or the only one of a folder together with its lists of splits."""
    if not probe.is_folder:
        return FlickrSource(probe.file, folders_near(probe.path), {}, [])
    tree, files = probe.once(tree_of), probe.once(_caption_files_of)
    if len(files) > 1:
        raise UsageError(
            f"{probe.name} has several caption files: {listed(files)}. Give one as SOURCE, such "
            f"as {as_argument(tree.path(files[0]))}."
        )
    split_lists = _split_lists(probe, folder_of(files[0]))
    splits: dict[str, str] = {}
    for list_name, split in split_lists.items():
        file = probe.open_text(tree.path(list_name))
        for number, line in file.lines():
            if splits.setdefault(path_text(line), split) != split:
                raise file.error(number, f"{quoted(line)} is in the list of another split too.")
    summary = [f"Splits from {listed(split_lists)}."] if split_lists else []
    summary += describe_unused_files(tree, [*files, *split_lists, *tree.images])
    path = tree.path(files[0])
    image_folders = [*map(tree.path, filter(None, tree.folders))] if len(tree.folders) == 1 else []
    return FlickrSource(probe.open_text(path), image_folders or folders_near(path), splits, summary)


def _split_lists(probe: Probe, folder: str) -> dict[str, str]:
    """Returns the files in a folder that are named for a split and list images, with the split."""
    tree = probe.once(tree_of)
    lists = {}
    for name in tree.ending(".txt"):
        words = list(filter(is_split_word, words_of(paths.basename(name))))
        if folder_of(name) == folder and len(words) == 1:
            first_lines = tree.head(name).split()[:1]
            if any(map(looks_like_image, first_lines)):
                lists[name] = split_name(words[0], name)
    return lists


@dataclass(frozen=True)
class FlickrSource:
    """Gives each image all its captions, in the file's order. A malformed line stops the job."""

    file: TextFile
    image_folders: Sequence[str]
    splits: dict[str, str]  # by image; empty without lists of splits
    summary: Sequence[str]

    def info(self) -> SourceInfo:
        return SourceInfo(
            description="a list of captions",
            images=self.image_folders,
            captions=True,
            reading=[
                "The # and the number after each name only count its captions.",
                *self.summary,
            ],
        )

    def rows(self) -> Iterator[Row]:
        captions: dict[str, list[str]] = defaultdict(list)
        for number, line in self.file.lines():
            match = _LINE.fullmatch(line)
            if not match:
                raise self.file.error(number, f"{quoted(line)} does not start like NAME.jpg#0.")
            captions[path_text(match["name"])] += filter(None, [self._caption_in(number, match)])
        in_no_split = []
        for name, texts in captions.items():
            if self.splits and name not in self.splits:
                in_no_split.append(name)
            else:
                yield Row(name, None, self.splits.get(name), None, Annotations(captions=texts))
        warn_left_out(in_no_split, "image", "that no split's list has")

    def _caption_in(self, number: int, line: re.Match[str]) -> str:
        """Returns a line's caption. Flickr's own files quote nothing, but a spreadsheet does."""
        caption, mark = line["caption"] or "", line["mark"]
        cell = _QUOTED_CELL.fullmatch(caption)
        if cell and (line["quote"] or mark in ",;" or '""' in cell[1]):
            return cell[1].replace('""', '"').strip()
        if mark and mark != " " and mark in caption:
            raise self.file.error(number, "the line has more cells than a name and a caption.")
        return caption.strip()
