"""Pascal VOC: an XML file for each image, ImageSets, and SegmentationClass."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress

from beam_pipeline.core.errors import Rejected, UsageError
from beam_pipeline.core.messages import counted, listed, log, quoted
from beam_pipeline.core.parallel import ordered_map
from beam_pipeline.fields.rows import Annotations, Source, SourceInfo
from beam_pipeline.sources.annotations.per_image_files import (
    FileGroups,
    Item,
    read_annotation,
    threads_for,
)
from beam_pipeline.sources.annotations.selection import take
from beam_pipeline.sources.detect.evidence import heads_of, outweigh_classes, several
from beam_pipeline.sources.detect.file_tree import Tree, folder_of, stem_of, tree_of
from beam_pipeline.sources.detect.pairing import (
    NO_SPLIT,
    pair_up,
    splits_by_folder,
    unpaired,
    warn_of,
)
from beam_pipeline.sources.detect.probe import Evidence, Probe
from beam_pipeline.sources.detect.split_folders import images_for, unused_files
from beam_pipeline.sources.formats.voc.image_sets import Listed, listed_images, set_files
from beam_pipeline.sources.formats.voc.xml_file import FLAGS, TURNED, named_image, parse_annotation
from beam_pipeline.sources.joins.mask_folder import MaskFolder
from beam_pipeline.sources.joins.masks import pair_masks, sole_mask
from beam_pipeline.storage import paths

OPTIONS = ()
_MASK_FOLDER = re.compile(r"(^|/)Segmentation(Class|Object)\w*(/|$)")
_CLASS_FOLDER = re.compile(r"(^|/)SegmentationClass(/|$)")


def detect(probe: Probe) -> Evidence | None:
    if not probe.is_folder:
        return None
    files = (tree := probe.once(tree_of)).ending(".xml")
    marked = (re.search(r"<annotation[\s>]", head) for head in heads_of(tree, files))
    if any(marked) and outweigh_classes(probe, files):
        return Evidence(several(files))
    return next((Evidence(name) for name in tree.folders if _CLASS_FOLDER.search(name)), None)


def open_source(probe: Probe) -> Source:
    if not probe.is_folder:
        raise UsageError(f"--format voc needs the dataset's folder, but {probe.name} is a file.")
    return VocSource(probe)


class VocSource(FileGroups):
    def __init__(self, probe: Probe) -> None:
        tree, options = probe.once(tree_of), probe.options
        self._images, pictures = images_for(probe)
        masked = {folder for folder in tree.folders if _MASK_FOLDER.search(folder)}
        pictures = [name for name in pictures if folder_of(name) not in masked]
        files = tree.ending(".xml")
        masks = [n for f in sorted(masked) if _CLASS_FOLDER.search(f) for n in tree.folders[f]]
        present = ["boxes"] * bool(files) + ["masks"] * bool(masks or options.masks)
        if not present:
            raise UsageError(f"{probe.name} has no XML files, and no folder SegmentationClass.")
        self._kinds, left_out = take(options, present, ["masks"] if options.masks else present[:1])
        self._has_masks = "masks" in self._kinds or bool(options.masks)
        given = MaskFolder.of(options.masks) if options.masks else MaskFolder(tree.top)
        self._mask_folder, masks = given.path, given.masks() if options.masks else masks

        tasks = ("segmentation", "", "main") if self._has_masks else ("main", "", "segmentation")
        sets = set_files(probe, tasks)
        xml = _pair_xml(tree, pictures, files) if "boxes" in self._kinds else None
        paired = pair_masks(pictures, masks, given.plain) if self._has_masks else None
        entries = _entries(probe, sets, pictures, xml if paired is None else None)
        super().__init__(tree.top, _items(entries, xml, paired))

        label_map = tree.named("labelmap.txt")[:1] if self._has_masks else []
        self._classes = _label_map(probe, label_map[0]) if label_map else {}
        used = [*sets, *label_map, *pictures, *(files if xml else ()), *(masks if paired else ())]
        splits = [f"Splits from {listed(sets)}."] if sets else []
        self._reading = [*splits, *left_out, *unused_files(tree, used)]

    def info(self) -> SourceInfo:
        turned = (remarks := self.remarks.copy()).pop(TURNED, 0)
        upright = f"{counted(turned, 'box')} with a rotation: the upright one around it is stored."
        unread = [f"<{tag}> of {counted(count, 'object')}" for tag, count in remarks.items()]
        has_boxes = "boxes" in self._kinds
        return SourceInfo(
            description="Pascal VOC",
            images=[self._images],
            boxes=has_boxes,
            box_fields=FLAGS if has_boxes else (),
            masks=self._has_masks,
            mask_names=[*self._classes],
            mask_colors=[*self._classes.values()] or list(map(_official_colour, range(255))),
            mask_folder=self._mask_folder,
            reading=self._reading
            + [f"Not stored: {listed(sorted(unread))}."] * bool(unread)
            + [upright] * bool(turned),
        )

    def parse(self, data: bytes, remarks: Counter[str]) -> Annotations:
        return parse_annotation(data, remarks)


def _official_colour(number: int) -> list[int]:
    """The number's bits go to red, green and blue in turn, from their highest bit down."""
    return [sum((number >> 3 * at + band & 1) << 7 - at for at in range(3)) for band in range(3)]


def _label_map(probe: Probe, name: str) -> dict[str, Sequence[int]]:
    """CVAT's: `name:red,green,blue:...` for each class."""
    file, classes = probe.open_text(paths.join(probe.path, name)), dict[str, Sequence[int]]()
    for number, line in (pair for pair in file.lines() if not pair[1].startswith("#")):
        label, _, rest = line.partition(":")
        given = [int(n) for n in re.findall("[0-9]{1,4}", rest.partition(":")[0])]
        if label in classes or (given and (len(given) != 3 or max(given) > 255)):
            raise file.error(number, f"{quoted(line)} is not a new class and its colour.")
        classes[label] = given or _official_colour(len(classes))
    return classes


def _pair_xml(tree: Tree, pictures: Sequence[str], files: Sequence[str]) -> dict[str, list[str]]:
    """By its own name first, since its `filename` is often stale."""
    pairs = pair_up(pictures, files)
    if rest := unpaired(files, pairs):
        free = defaultdict(list)
        for name in (name for name in pictures if name not in pairs):
            for key in {paths.basename(name), stem_of(name)}:
                free[key].append(name)

        def named(file: str) -> list[str]:
            with suppress(Rejected):
                return free.get(named_image(read_annotation(tree.path(file))), [])
            return []

        for file, found in zip(rest, ordered_map(named, rest, threads_for(tree.top)), strict=True):
            if len(found) == 1:
                pairs.setdefault(found[0], []).append(file)
    if not pairs:
        raise UsageError(
            f"No picture fits the XML files, such as {quoted(files[0])}. Give the folder that "
            "holds both as SOURCE, or say where the pictures are with --images."
        )
    warn_of(unpaired(files, pairs), "XML file", "without an image")
    return pairs


def _entries(
    probe: Probe, sets: Sequence[str], pictures: Sequence[str], xml: dict[str, list[str]] | None
) -> list[Listed]:
    """Without ImageSets, an image that lacks its XML may never have been looked at."""
    if sets:
        entries = list(listed_images(probe, sets, pictures))
        used = {entry.picture for entry in entries}
        warn_of(
            [name for name in pictures if name not in used], "image", "in none of the ImageSets"
        )
        return entries
    if xml is not None:
        warn_of([name for name in pictures if name not in xml], "image", "without an XML file")
        pictures = [name for name in pictures if name in xml]
    splits = splits_by_folder(pictures)
    return [
        Listed(name, splits.get(folder_of(name), NO_SPLIT if splits else ""), True)
        for name in pictures
    ]


def _items(
    entries: Sequence[Listed], xml: dict[str, list[str]] | None, masks: dict[str, list[str]] | None
) -> list[Item]:
    """A test split may lack all its XML files, or all its masks."""
    with_xml, with_masks = (
        {entry.split for entry in entries if entry.picture in (pairs or ())}
        for pairs in (xml, masks)
    )
    for split, count in Counter(entry.split for entry in entries).items():
        images = f"{counted(count, 'image')} of the split {quoted(split)}"
        if masks is not None and split not in with_masks:
            log.warning(f"Left out {images}, which has no masks.")
        elif xml is not None and split not in with_xml:
            log.warning(f"There are no XML files for {images}, which so get no boxes.")
    items = []
    for picture, split, is_there in entries:
        if masks is not None and split not in with_masks:
            continue
        mask, problem = (None, None) if masks is None else sole_mask(masks.get(picture, ()))
        files = (xml or {}).get(picture, ())
        if not is_there:
            problem = "ImageSets lists it, but no picture has its name, or several do"
        elif split == NO_SPLIT:
            split, problem = "", NO_SPLIT
        elif len(files) > 1:
            problem = f"it has several XML files: {listed(files, 3)}"
        elif not files and split in with_xml:
            problem = "it has no XML file"
        items.append(Item(picture, split or None, files[0] if files else None, problem, mask))
    return items
