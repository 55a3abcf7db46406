"""Implements --write-exclude, which lists the images to drop in a file for `convert --exclude`."""

from collections import Counter
from collections.abc import Sequence

from beam_pipeline.audit.findings import Findings
from beam_pipeline.audit.leak_removal import images_to_drop, with_namesakes
from beam_pipeline.core import names
from beam_pipeline.core.errors import JobError, UsageError
from beam_pipeline.core.manifest import all_files
from beam_pipeline.core.messages import counted, listed, log, printable
from beam_pipeline.core.system import local_paths, shell
from beam_pipeline.dataset.folder import find_dataset
from beam_pipeline.dataset.offsets import name_key
from beam_pipeline.plan.exclusions import Exclusions
from beam_pipeline.plan.update.name_spellings import spellings
from beam_pipeline.records.digests import name_digests
from beam_pipeline.sources.text.cells import path_text
from beam_pipeline.sources.text.text_file import (
    LINE_LITTER,
    first_undecodable_line,
    open_text_file,
)
from beam_pipeline.storage import paths, store_for


class ExcludeFile:
    """The file of --write-exclude. Making one checks it, so that no audit is wasted.

    Args:
        path: The file, which need not exist.
        patterns: The audit's PATH arguments.
    """

    def __init__(self, path: str, patterns: Sequence[str]) -> None:
        dataset = find_dataset(patterns)
        if dataset is None:
            raise UsageError(
                "--write-exclude needs one whole output folder as PATH, since the list is for "
                "`convert --sync`. Convert other tools' records first, and audit the result."
            )
        if name_key(dataset.manifest) is None:
            raise UsageError("--write-exclude lists file names, and these records hold none.")
        self._folder, self._manifest = dataset.folder, dataset.manifest
        self._path = paths.absolute(path)
        self._shown = printable(paths.shown(self._path))
        store, parent = store_for(self._path), paths.parent(self._path)
        own_files = [names.MANIFEST, *all_files(self._manifest)]
        own_paths = (paths.join(self._folder, name) for name in own_files)
        if local_paths.comparable(self._path) in map(local_paths.comparable, own_paths):
            raise UsageError(f"--write-exclude: {self._shown} is a file of the dataset.")
        if store.is_folder(self._path):
            raise UsageError(f"--write-exclude: {self._shown} is a folder, not a file.")
        if not store.remote and not store.is_folder(parent):
            shown_parent = printable(paths.shown(parent))
            raise UsageError(f"--write-exclude: there is no folder {shown_parent}.")
        self._read_lines()

    def write(self, findings: Findings) -> list[str]:
        """Adds the images to drop to the file, and returns lines for the summary.

        Raises JobError, once the others are written, if a line cannot hold some of their names.
        """
        leaking = images_to_drop(findings, self._manifest.splits)
        unlisted = {image for image in leaking if not _fits_a_line(findings.file_names[image])}
        dropped = with_namesakes(findings, leaking - unlisted)
        old_lines = self._read_lines()
        new_lines = sorted(_lines_for(findings, dropped) - {line.strip() for line in old_lines})
        store = store_for(self._path)
        if new_lines or not store.info(self._path):
            text = "".join(f"{line}\n" for line in [*old_lines, *new_lines])
            store.write(self._path, text.encode())

        self._warn_of_forgotten(old_lines)
        if namesakes := dropped - leaking:
            log.warning(
                f"{self._shown} also drops {counted(len(namesakes), 'image')} with no leak but "
                f"with the name and split of a copy: {_listed_images(findings, namesakes)}."
            )
        if unlisted:
            raise JobError(
                f"{self._shown} lacks {counted(len(unlisted), 'image')} to drop, since a line "
                "cannot hold a name that is empty, has a tab or a line break, or has white space "
                f"at an end: {_listed_images(findings, unlisted)}. Rename or remove those in the "
                "source, convert it with --sync --delete, and audit again."
            )
        if not dropped:
            return [f"There is no leak, so nothing was added to {self._shown}."]
        return self._summary(Counter(map(findings.split_of, dropped)), old_lines, new_lines)

    def _read_lines(self) -> list[str]:
        """Returns the lines that the file has, if it exists."""
        if not store_for(self._path).info(self._path):
            return []
        file = open_text_file(self._path, None, may_be_empty=True)
        if number := first_undecodable_line(file.path, file.encoding):
            raise file.error(number, f"the text is not {file.encoding}. Save the file as UTF-8.")
        return [line.removesuffix("\n") for line in file.raw_lines()]

    def _warn_of_forgotten(self, lines: Sequence[str]) -> None:
        """Warns if the dataset excludes names that the file lacks, which would then come back."""
        if not self._manifest.excluded:
            return
        in_file = [line.strip().partition("\t")[0].strip() for line in lines]
        in_file += [other for name in in_file for other in spellings(path_text(name))]
        remembered = set(Exclusions.from_manifest(self._manifest.excluded).digests.tolist())
        if forgotten := remembered - set(name_digests(in_file).tolist()):
            log.warning(
                f"The dataset excludes {counted(len(forgotten), 'name')} that {self._shown} "
                "lacks. --exclude replaces the dataset's list, so their rows would come back: "
                "first add the lines of that list to this file."
            )

    def _summary(
        self, losses: Counter[str], old_lines: Sequence[str], new_lines: Sequence[str]
    ) -> list[str]:
        """Returns what the file drops, and the command that applies it."""
        splits = self._manifest.splits
        by_split = [
            f"{losses[name]:,} of {splits[name].num_records:,} in {name}"
            for name in sorted(losses, key=names.split_order)
        ]
        written = f"Wrote {counted(len(new_lines), 'line')} to {self._shown}"
        if kept := sum(bool(line.strip()) for line in old_lines):
            written += f", after the {kept:,} that it had"
        dataset, file = (shell.quote(paths.shown(path)) for path in (self._folder, self._path))
        return [
            f"To end the leaks, drop {counted(losses.total(), 'image')}: {', '.join(by_split)}.",
            f"{written}. Keep the file, since each --exclude replaces the dataset's list.",
            "Apply it with the source that the dataset was made from:",
            f"  img2tfrecord convert SOURCE {dataset} --sync --exclude {file}",
        ]


def _fits_a_line(name: str) -> bool:
    """Returns whether `convert --exclude` would read a line of this name as the same name."""
    is_trimmed = name == name.strip().lstrip(LINE_LITTER)
    return bool(name) and is_trimmed and set(name).isdisjoint("\t\n\r")


def _lines_for(findings: Findings, dropped: set[int]) -> set[str]:
    """Returns each image's name, with its split if a record of that name may have to stay."""
    staying = {name for image, name in enumerate(findings.file_names) if image not in dropped}
    lines = set()
    for image in dropped:
        name = findings.file_names[image]
        is_ambiguous = name in staying or findings.unreadable  # whose names are not known
        lines.add(f"{name}\t{findings.split_of(image)}" if is_ambiguous else name)
    return lines


def _listed_images(findings: Findings, images: set[int]) -> str:
    return listed([f"'{findings.name_of(at)}' ({findings.split_of(at)})" for at in sorted(images)])
