"""What speaks against taking a tree's folders for its classes."""

from collections.abc import Iterator

from beam_pipeline.core.messages import counted, listed, quoted
from beam_pipeline.sources.detect import folder_words
from beam_pipeline.sources.detect.file_tree import Tree
from beam_pipeline.sources.detect.folder_classes import Places, shared_folders


def objection(places: Places) -> str | None:
    """Why the folders are structure, and so no classes."""
    classes = places.classes
    if splits := folder_words.split_siblings(classes):
        return f"{listed(splits)} are named like splits"
    if split := _lone_split(places):
        return f"{quoted(split)} is named like a split, and holds folders of its own"
    if copy := _holder_of_siblings(places):
        return f"{quoted(copy)} holds the folders beside it once more"
    for split in places.classes_by_split:
        if folder_words.MASK_WORD.fullmatch(" ".join(folder_words.words_of(split))):
            return f"{quoted(split)} is named like a folder of masks, which --masks takes"
    if lacking := _split_without_classes(places):
        split, name = lacking
        return f"{quoted(split)} holds only {quoted(name)}, which is no class of another split"
    if never := next(filter(folder_words.is_never_a_class, classes), None):
        return f"{quoted(never)} names no class"
    if len(classes) < 2:
        return None
    if (series := folder_words.series_of(classes)) is not None:
        return (
            f"{listed(classes, 3)} are pieces of one set" if folder_words.is_piece(series) else None
        )
    return (
        f"{listed(classes)} name no classes"
        if all(map(folder_words.is_structure, classes))
        else None
    )


def _lone_split(places: Places) -> str | None:
    """train/cat and train/dog, beside a folder that is not built as a class like `train` is."""
    inside = places.inside
    if places.classes_by_split or not 2 <= len(inside) <= 4:
        return None
    for name, below in inside.items():
        if folder_words.PLAIN_SPLIT.fullmatch(name.lower()) and len(below) > 1 and "" not in below:
            rest = [others for other, others in inside.items() if other != name]
            if all(len(others) == 1 or others & below for others in rest):
                return name
    return None


def _holder_of_siblings(places: Places) -> str | None:
    inside = places.inside
    holders = [name for name, below in inside.items() if len(below & inside.keys() - {name}) > 1]
    return holders[0] if len(holders) == 1 else None


def _split_without_classes(places: Places) -> tuple[str, str] | None:
    for split, own, others in _splits_apart(places):
        if len(own) == 1 and others and folder_words.is_unlabelled(*own):
            return split, min(own)
    return None


def _splits_apart(places: Places) -> Iterator[tuple[str, set[str], set[str]]]:
    """Each split that shares no class with the rest, with its classes and theirs."""
    by_split = places.classes_by_split
    for split, own in by_split.items():
        others = {name for other, names in by_split.items() if other != split for name in names}
        if own and not own & others:
            yield split, own, others


def cautions(tree: Tree, places: Places) -> Iterator[str]:
    """Warnings, where the reading is the likeliest but not the only one."""
    if places.strays:
        yield (
            f"The images lie in no class folders, so they get no labels. Left out: "
            f"{counted(tree.count(places.strays), 'image')} in {listed(places.strays, 3)}. "
            "--label-type none takes those too."
        )
    loose = tree.count([folder for folder, place in places.by_folder.items() if not place.steps])
    if places.classes and (2 * loose > len(tree.pictures) or (loose and len(places.classes) == 1)):
        yield (
            f"Rejected for lying beside the class folders ({listed(places.classes, 3)}): "
            f"{counted(loose, 'image')}. If those are no classes, give --label-type none."
        )
    for split, own, others in _splits_apart(places):
        if len(others) > 1:
            yield f"No class of {quoted(split)} ({listed(sorted(own), 3)}) is in another split."
            break
    if len(places.classes) > 1:
        yield from _deeper_levels(places)


def _deeper_levels(places: Places) -> Iterator[str]:
    inside = places.inside
    letters = [name for name, below in inside.items() if len(name) == 1 and "" not in below]
    shared = [name for name in shared_folders(inside) if not folder_words.is_never_a_class(name)]
    classes = listed(places.classes, 3)
    cure = "list the images in a table, or give each of those folders as SOURCE"
    if splits := folder_words.split_siblings(shared):
        yield (
            f"The classes ({classes}) hold folders named like splits ({listed(splits)}), which are "
            "merged. To keep them apart, put the split folders above the classes."
        )
    elif len(shared) > 1 and all("" not in below for below in inside.values()):
        yield (
            f"The classes are {classes}, but they all hold the same folders ({listed(shared, 3)}), "
            f"which are merged. If the inner ones are the classes, {cure}."
        )
    elif 2 * sum(map(str.isalpha, letters)) > len(inside):
        yield (
            f"The classes ({classes}) are single letters that hold only folders, which are merged. "
            "If the inner ones are the classes, list the images in a table."
        )
