"""Reads the COCO files that detection has chosen, and yields a row for each image."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import counted, listed, log, quoted
from beam_pipeline.fields.rows import Annotations, Row, SourceInfo
from beam_pipeline.sources.annotations.selection import is_wanted, select_object_kinds
from beam_pipeline.sources.detect.nearby_folders import folders_near
from beam_pipeline.sources.detect.split_folders import SplitFolder
from beam_pipeline.sources.formats.coco.categories import Categories
from beam_pipeline.sources.formats.coco.file_names import files_by_kind
from beam_pipeline.sources.formats.coco.json_file import (
    Annotation,
    DetailedAnnotation,
    Image,
    Instances,
    InvalidEntry,
    read_captions,
    read_instances,
    summarize_file,
)
from beam_pipeline.sources.formats.coco.keypoints import KeypointFile, Skeletons
from beam_pipeline.sources.formats.coco.objects import ObjectBuilder
from beam_pipeline.sources.options import LabelOptions
from beam_pipeline.sources.text.cells import path_text
from beam_pipeline.sources.text.text_file import TextFile
from beam_pipeline.storage.archives.mounts import input_store


class CocoSource:
    """A source made of one COCO file for each split.

    Opening it reads only the categories. The images and annotations are read by `rows`.

    Args:
        splits: The main annotation file of each split, with the folder of its images.
        options: The user's options, of which --annotations matters here.
        image_root: The folder that the splits' folders are relative to. Without it, the images
            are looked for near the first file.
        describe_unused: Given the paths of the files that are read, returns the lines of the
            source summary that name everything else.
    """

    def __init__(
        self,
        splits: Sequence[SplitFolder],
        options: LabelOptions,
        image_root: str | None = None,
        describe_unused: Callable[[list[str]], list[str]] = lambda used_files: [],
    ) -> None:
        self._splits = splits
        self._image_root = image_root
        self._categories = Categories()
        self._unused_keys: dict[str, None] = {}
        self._skeletons = Skeletons()
        self._files: list[dict[str, TextFile]] = []  # for each split, the file of each kind

        wants_keypoints = is_wanted(options, "keypoints")
        for split in splits:
            self._files.append(self._add_split(split.file, wants_keypoints))

        present = {kind for files in self._files for kind in files}
        default = ["boxes"] if "boxes" in present else ["captions"]
        self._kinds, not_stored = select_object_kinds(options, present, default)
        self._summary = list(not_stored)
        if "keypoints" in self._kinds and not self._skeletons.names:
            self._skeletons.number([one["keypoints"] for one in self._files if "keypoints" in one])
            self._summary.append("No category names its keypoints, so they are numbered from 0.")
        if "boxes" in self._kinds:
            self._summary += self._categories.finish([one.file for one in splits], options.classes)
        if self._unused_keys:
            self._summary.append(f"Unused keys: {listed(self._unused_keys, 16)}.")

        used_files = [file.path for files in self._files for file in self._selected(files).values()]
        used_files += [split.file.path for split in splits]
        self._summary += describe_unused(used_files)

    def _add_split(self, file: TextFile, wants_keypoints: bool) -> dict[str, TextFile]:
        """Adds the categories of a split, and returns its file for each kind of annotation."""
        categories, kinds_in_file, unused_keys = summarize_file(file)
        self._unused_keys.update(dict.fromkeys(unused_keys))
        files = files_by_kind(file, kinds_in_file)
        self._categories.add(file, categories)
        if wants_keypoints and "keypoints" in files:
            keypoint_file = files["keypoints"]
            if keypoint_file is not file:
                categories = summarize_file(keypoint_file).categories
            self._skeletons.add(keypoint_file, categories)
        return files

    def _selected(self, files: dict[str, TextFile]) -> dict[str, TextFile]:
        """Returns the files of those kinds of annotation that are stored."""
        return {kind: file for kind, file in files.items() if kind in self._kinds}

    def info(self) -> SourceInfo:
        if self._image_root:
            image_folders: Sequence[str] = [self._image_root]
        else:
            image_folders = folders_near(self._splits[0].file.path)
        return SourceInfo(
            description="COCO captions" if self._kinds == {"captions"} else "COCO instances",
            images=image_folders,
            boxes="boxes" in self._kinds,
            box_names=self._categories.class_names(),
            box_fields=("is_crowd", "area"),
            instance_masks="masks" in self._kinds,
            keypoints=self._skeletons.names,
            captions="captions" in self._kinds,
            reading=self._summary,
        )

    def rows(self) -> Iterator[Row]:
        for split, files in zip(self._splits, self._files, strict=True):
            yield from self._rows_of_split(split, self._selected(files))

    def _rows_of_split(self, split: SplitFolder, files: dict[str, TextFile]) -> Iterator[Row]:
        """Yields the rows of one split, and then warns of annotations that belong to no image."""
        file, split_name, folder = split
        captions = _captions_by_image(files["captions"]) if "captions" in files else {}
        keypoint_file = None
        if "keypoints" in files and files["keypoints"] != file:
            keypoint_file = KeypointFile(files["keypoints"])
        images, entries = self._read_instances(file, files)
        builder = ObjectBuilder(
            self._categories.names, self._categories.first_id, self._kinds, self._skeletons
        )
        objects, problems = builder.group_by_image(file, entries, keypoint_file)
        if images and self._includes_folder(path_text(images[0].file_name), folder):
            folder = ""

        # Each image's entries are popped, so what remains at the end belongs to no image.
        for image in images:
            name = path_text(image.file_name)
            image_id = str(image.image_id if isinstance(image, InvalidEntry) else image.id)
            image_objects = objects.pop(image_id, [])[::-1]
            image_captions = captions.pop(image_id, ())
            if isinstance(image, InvalidEntry):
                yield Row(name, None, split_name, image.reason, None, folder)
                continue
            boxes, masks, keypoints = builder.unzip(image_objects)
            annotations = Annotations(
                boxes,
                size=(image.width, image.height) if image.width and image.height else None,
                source_id=image_id,
                instance_masks=masks,
                keypoints=keypoints,
                captions=image_captions,
            )
            yield Row(name, None, split_name, problems.pop(image_id, None), annotations, folder)

        orphan_boxes = Counter(problems.keys())  # each problem stands for one box
        orphan_boxes.update({image_id: len(rest) for image_id, rest in objects.items()})
        _warn_of_orphans(file, "box", orphan_boxes)
        orphan_captions = {image_id: len(rest) for image_id, rest in captions.items()}
        _warn_of_orphans(files.get("captions", file), "caption", orphan_captions)

    def _read_instances(self, file: TextFile, files: dict[str, TextFile]) -> Instances:
        """Reads as much of a split's main file as is stored, and warns of what it lacks."""
        annotation_type: type[Annotation] | None
        if "boxes" not in files:
            annotation_type = None
        elif self._kinds & {"masks", "keypoints"}:
            annotation_type = DetailedAnnotation
        else:
            annotation_type = Annotation
        instances = read_instances(file, annotation_type)
        _check_unique_ids(file, instances.images)
        if "boxes" in self._kinds and not instances.annotations:
            log.warning(f"{file.name} has no `annotations`, so its images get no boxes.")
        elif "keypoints" in self._kinds and "keypoints" not in files:
            log.warning(f"{file.name} has no keypoints, so none of its boxes gets any.")
        return instances

    def _includes_folder(self, image_name: str, folder: str) -> bool:
        """Returns whether an image's name starts at the image root, not in its split's folder."""
        root = self._image_root
        if not root or not image_name.startswith(f"{folder}/"):
            return False
        return not input_store(root).is_folder(f"{root}/{folder}/{folder}")


def _captions_by_image(file: TextFile) -> dict[str, list[str]]:
    """Returns the captions that are not blank, by image id."""
    captions = defaultdict(list)
    for entry in read_captions(file):
        if text := entry.caption.strip():
            captions[str(entry.image_id)].append(text)
    return captions


def _check_unique_ids(file: TextFile, images: Sequence[Image | InvalidEntry]) -> None:
    uses = Counter(str(image.id) for image in images if not isinstance(image, InvalidEntry))
    repeated = [image_id for image_id, count in uses.items() if count > 1]
    if repeated:
        raise UsageError(f"{file.name}: two images have the id {quoted(repeated[0])}.")


def _warn_of_orphans(file: TextFile, noun: str, count_by_image_id: Mapping[str, int]) -> None:
    """Warns of the boxes or captions whose image id is not among the file's images."""
    if count_by_image_id:
        log.warning(
            f"{file.name}: {counted(sum(count_by_image_id.values()), noun)} left out, for "
            f"image ids that are missing or not listed: {listed(count_by_image_id, 3)}."
        )
