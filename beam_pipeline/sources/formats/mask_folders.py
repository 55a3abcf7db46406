"""A tree of images and their masks, such as images/1.jpg and masks/1.png, or 1_mask.png."""

from collections.abc import Callable, Iterator

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import listed
from beam_pipeline.core.names import looks_like_image
from beam_pipeline.fields.rows import Annotations, Row, Source, SourceInfo
from beam_pipeline.sources.detect import folder_words
from beam_pipeline.sources.detect.file_tree import Tree, folder_of, tree_of
from beam_pipeline.sources.detect.mask_pairs import mask_pair_of
from beam_pipeline.sources.detect.pairing import NO_SPLIT, splits_by_folder, warn_of
from beam_pipeline.sources.detect.probe import Evidence, Probe, Strength
from beam_pipeline.sources.joins.masks import example, pair_masks, sole_mask
from beam_pipeline.storage import paths

OPTIONS = ()


def detect(probe: Probe) -> Evidence | None:
    given = probe.options.masks
    if not probe.is_folder or (given is not None and paths.absolute(given) != probe.path):
        return None
    pair = probe.once(mask_pair_of)
    return Evidence(" and ".join(pair), Strength.PAIRS) if pair and _mask_test(probe) else None


def open_source(probe: Probe) -> Source:
    if not probe.is_folder or (is_mask := _mask_test(probe)) is None:
        raise UsageError(
            f"In {probe.name}, no names tell masks from pictures. Name the masks' folder with "
            "--masks, or a table's column with --mask-column, and leave --format out."
        )
    if probe.options.label_type == "class":
        raise UsageError(
            f"{probe.name} holds pictures and their masks, and its folders are not read as "
            "classes. For both, list the pairs and their classes in a table, with --mask-column."
        )
    return PairSource(probe.once(tree_of), is_mask)


def _marks(name: str) -> int:
    steps = (" ".join(folder_words.words_of(step)) for step in name.split("/"))
    return sum(folder_words.MASK_WORD.search(step) is not None for step in steps)


def _mask_test(probe: Probe) -> Callable[[str], bool] | None:
    """Whatever sets the first pair apart is taken to mark every mask."""
    if (pair := probe.once(mask_pair_of)) is None:
        return None
    picture, mask = (name if looks_like_image(name) else f"{name}/" for name in pair)
    if _marks(folder_of(mask)) > (usual := _marks(folder_of(picture))):
        marked = {folder for folder in probe.once(tree_of).folders if _marks(folder) > usual}
        return lambda name: folder_of(name) in marked
    if _marks(paths.basename(mask)) > (usual := _marks(paths.basename(picture))):
        return lambda name: _marks(paths.basename(name)) > usual
    ending = mask.rpartition(".")[2].lower()
    if folder_of(picture) == folder_of(mask) and not picture.lower().endswith(ending):
        return lambda name: name.lower().endswith(ending)
    return None


class PairSource:
    def __init__(self, tree: Tree, is_mask: Callable[[str], bool]) -> None:
        self._top, self._unused = tree.top, [*tree.others, *tree.documents]
        pictures = [name for name in tree.pictures if not is_mask(name)]
        self._pairs = pair_masks(pictures, list(filter(is_mask, tree.pictures)))
        folders = set(map(folder_of, self._pairs))
        self._pictures = [name for name in pictures if folder_of(name) in folders]
        rest = [name for name in pictures if folder_of(name) not in folders]
        warn_of(rest, "image", "in folders that have no masks")
        self._splits = splits_by_folder(self._pictures)

    def info(self) -> SourceInfo:
        unused = [f"Not used: {listed(self._unused, 3)}."] if self._unused else []
        if not self._splits and len(folders := dict.fromkeys(map(folder_of, self._pictures))) > 1:
            unused.append(
                f"The folders {listed(folders, 3)} are taken for neither splits nor classes."
            )
        return SourceInfo(
            description="pictures and their masks",
            images=[self._top],
            masks=True,
            reading=[example(self._pairs), *unused],
        )

    def rows(self) -> Iterator[Row]:
        for name in self._pictures:
            mask, problem = sole_mask(self._pairs.get(name, ()))
            split = self._splits.get(folder_of(name))
            problem = NO_SPLIT if self._splits and not split else problem
            yield Row(name, None, split, problem, Annotations(mask=mask))
