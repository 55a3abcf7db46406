"""Reads a tree of images and their masks, such as images/1.jpg and masks/1.png, or 1_mask.png."""

from collections.abc import Callable, Iterator, Sequence

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import listed
from beam_pipeline.core.names import looks_like_image
from beam_pipeline.core.vocabulary import has_mask_word
from beam_pipeline.fields.rows import Annotations, Row, Source, SourceInfo
from beam_pipeline.sources.detect.file_tree import Tree, folder_of, tree_of
from beam_pipeline.sources.detect.mask_class_table import (
    MaskClasses,
    class_tables_of,
    read_mask_classes,
)
from beam_pipeline.sources.detect.mask_pairs import mask_pair_of
from beam_pipeline.sources.detect.pairing import NO_SPLIT, splits_by_folder, warn_left_out
from beam_pipeline.sources.detect.probe import Evidence, Probe, Strength
from beam_pipeline.sources.joins.masks import (
    describe_pairing,
    pair_masks,
    refuse_several_masks,
    sole_mask,
)
from beam_pipeline.storage import paths

OPTIONS = ()
_ROBOFLOW_ENDING = "_mask.png"


def detect(probe: Probe) -> Evidence | None:
    """Recognizes a folder whose masks differ from its images by name, unless --masks has others."""
    masks = probe.options.masks
    if not probe.is_folder or (masks is not None and paths.absolute(masks) != probe.path):
        return None
    is_mask = _mask_predicate(probe)
    if is_mask is _is_roboflow_mask:
        return Evidence(probe.once(class_tables_of)[0], Strength.PAIRS)
    pair = probe.once(mask_pair_of)
    if pair is None or is_mask is None:
        return None
    return Evidence(f"{pair.image} and {pair.mask}", Strength.PAIRS)


def open_source(probe: Probe) -> Source:
    """Opens a folder that holds both images and masks."""
    is_mask = _mask_predicate(probe) if probe.is_folder else None
    if is_mask is None:
        raise UsageError(
            f"In {probe.name}, the names do not show which images are masks. Name the masks' "
            "folder with --masks, or a table's column with --mask-column, and leave --format out."
        )
    if probe.options.label_type == "class":
        raise UsageError(
            f"{probe.name} holds images and their masks, and its folders are not read as "
            "classes. For both, list the pairs and their classes in a table, with --mask-column."
        )
    return PairSource(
        probe.once(tree_of), is_mask, probe.once(class_tables_of), read_mask_classes(probe)
    )


def _is_roboflow_mask(name: str) -> bool:
    """Returns whether a file of Roboflow's export is a mask, whatever other words it has."""
    return name.endswith(_ROBOFLOW_ENDING)


def _without_roboflow_ending(mask: str) -> str:
    return f"{mask.removesuffix(_ROBOFLOW_ENDING)}.png"


def _mask_word_count(path: str) -> int:
    """Returns how many steps of a path have a word for masks."""
    return sum(map(has_mask_word, path.split("/")))


def _mask_predicate(probe: Probe) -> Callable[[str], bool] | None:
    """Returns a function that says whether a file is a mask, or None if names do not show that.

    Whatever sets the first pair's mask apart is taken to hold for every mask: a word in its
    folder's name, a word in its own name, or its extension.
    """
    if probe.once(class_tables_of) and any(map(_is_roboflow_mask, probe.once(tree_of).images)):
        return _is_roboflow_mask
    pair = probe.once(mask_pair_of)
    if pair is None:
        return None
    image, mask = (name if looks_like_image(name) else f"{name}/" for name in pair)

    in_image_folder = _mask_word_count(folder_of(image))
    if _mask_word_count(folder_of(mask)) > in_image_folder:
        folders = probe.once(tree_of).folders
        mask_folders = {folder for folder in folders if _mask_word_count(folder) > in_image_folder}
        return lambda name: folder_of(name) in mask_folders

    if has_mask_word(paths.basename(mask)) and not has_mask_word(paths.basename(image)):
        return lambda name: has_mask_word(paths.basename(name))

    extension = mask.rpartition(".")[2].lower()
    if folder_of(image) == folder_of(mask) and not image.lower().endswith(extension):
        return lambda name: name.lower().endswith(extension)
    return None


class PairSource:
    """The images of a tree, each with its mask. Folders in which no image has one are left out."""

    def __init__(
        self,
        tree: Tree,
        is_mask: Callable[[str], bool],
        class_tables: Sequence[str],
        classes: MaskClasses,
    ) -> None:
        self._top, self._class_tables, self._classes = tree.top, class_tables, classes
        self._unused = [
            name for name in (*tree.others, *tree.documents) if name not in class_tables
        ]
        images = [name for name in tree.images if not is_mask(name)]
        pairing_name = _without_roboflow_ending if is_mask is _is_roboflow_mask else str
        self._pairs = pair_masks(images, list(filter(is_mask, tree.images)), pairing_name)
        refuse_several_masks(self._pairs, tree.top)
        paired_folders = set(map(folder_of, self._pairs))
        self._images = [name for name in images if folder_of(name) in paired_folders]
        left_out = [name for name in images if folder_of(name) not in paired_folders]
        warn_left_out(left_out, "image", "in folders that have no masks")
        self._splits = splits_by_folder(self._images)

    def info(self) -> SourceInfo:
        return SourceInfo(
            description="images and their masks",
            images=[self._top],
            masks=True,
            mask_names=self._classes.names,
            mask_values=self._classes.mask_values,
            reading=list(self._summary()),
        )

    def _summary(self) -> Iterator[str]:
        yield describe_pairing(self._pairs)
        if self._class_tables:
            yield f"The masks' classes are named in {listed(self._class_tables, 3)}."
        if self._unused:
            yield f"Not used: {listed(self._unused, 3)}."
        if not self._splits:
            folders = dict.fromkeys(map(folder_of, self._images))
            if len(folders) > 1:
                yield f"The folders {listed(folders, 3)} are taken for neither splits nor classes."

    def rows(self) -> Iterator[Row]:
        for name in self._images:
            mask, problem = sole_mask(self._pairs.get(name, ()))
            split = self._splits.get(folder_of(name))
            if self._splits and not split:
                problem = NO_SPLIT
            yield Row(name, None, split, problem, Annotations(mask=mask))
