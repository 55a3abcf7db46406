"""Parses a file of Label Studio's JSON, and chooses the annotation that counts for each task."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import msgspec

from beam_pipeline.core.errors import Rejected, UsageError
from beam_pipeline.core.messages import counted, listed, printable, quoted
from beam_pipeline.sources.annotations.exports.model import Export, ExportedImage
from beam_pipeline.sources.detect.probe import Probe
from beam_pipeline.sources.formats.label_studio.image_names import image_key, image_name
from beam_pipeline.sources.formats.label_studio.regions import Result, read_regions, regions_of
from beam_pipeline.sources.text.json_kinds import is_label_studio_min
from beam_pipeline.sources.text.text_file import TextFile, read_head

_VIDEO_TYPES = ("video", "timeline")  # how the types of results on a video begin
_EXPORT_AS_JSON = "In Label Studio, export the project as 'JSON'."


class _Annotation(msgspec.Struct):
    """What one person has submitted for a task."""

    result: list[Result] | None = None
    was_cancelled: bool | None = False
    skipped: bool | None = False  # the same, before Label Studio 1.0
    ground_truth: bool | None = False
    created_at: str | float | None = None
    updated_at: str | float | None = None


class _Task(msgspec.Struct):
    """One image, with all that has been submitted or predicted for it."""

    data: dict[str, Any]
    id: Any = None
    annotations: list[_Annotation] | None = None
    completions: list[_Annotation] | None = None  # the same, before Label Studio 1.0
    predictions: list[msgspec.Raw] | None = None
    drafts: list[msgspec.Raw] | None = None
    meta: Any = None

    def submitted(self) -> list[_Annotation]:
        """Returns the annotations that were not cancelled."""
        return [one for one in self.all_annotations() if not (one.was_cancelled or one.skipped)]

    def all_annotations(self) -> list[_Annotation]:
        return self.annotations or self.completions or []


def parse_export(probe: Probe, path: str) -> Export:
    """Parses a file. Raises UsageError if it is malformed, or is not about single images."""
    file = probe.open_text(path)
    tasks = _parse_tasks(file)
    export = Export()
    if not tasks:
        return export
    results = [_chosen_results(task) for task in tasks]
    all_results = [result for of_task in results for result in of_task]
    shown = _check_single_images(file, all_results)
    all_data = [task.data for task in tasks]
    key = image_key(file.name, all_data, shown, probe.options.image_column)

    regions = list(map(regions_of, results))
    questions = {
        group[0].from_name
        for of_task in regions
        for group in of_task
        if group[0].is_choice and not any(result.is_drawn for result in group)
    }
    for number, (task, of_task) in enumerate(zip(tasks, regions, strict=True), 1):
        image = ExportedImage("", is_annotated=bool(task.submitted()))
        try:
            image.name = _name_in(task, key)
            _check_not_rotated(task, of_task)
            read_regions(of_task, image, export.unused, names_questions=len(questions) > 1)
        except Rejected as reason:
            problem = printable(f"task {number if task.id is None else task.id}: {reason}")
            image = ExportedImage(image.name, problem=problem, is_annotated=image.is_annotated)
        export.images.append(image)
        export.unused += _unused_in(task, key)

    if any(len(data) > 1 for data in all_data):
        export.summary.append(f"The images are those under {quoted(key)} in the tasks' data.")
    if repeated := sum(len(task.submitted()) > 1 for task in tasks):
        export.summary.append(
            f"Of several annotations, the ground truth is used, or else the one that was changed "
            f"last. This applies to {counted(repeated, 'task')}."
        )
    return export


def _parse_tasks(file: TextFile) -> list[_Task]:
    if is_label_studio_min(read_head(file.path)):
        raise UsageError(
            f"{file.name} is Label Studio's JSON-MIN, which is not supported. {_EXPORT_AS_JSON}"
        )
    try:
        tasks = msgspec.json.decode(file.text().lstrip("\ufeff"), type=list[_Task] | _Task)
    except UnicodeError:
        raise UsageError(
            f"{file.name} is not {file.encoding}. Name its encoding with --text-encoding."
        ) from None
    except msgspec.ValidationError as error:
        raise UsageError(
            f"{file.name} is not Label Studio's list of tasks: {printable(str(error))}. "
            + _EXPORT_AS_JSON
        ) from None
    except (msgspec.DecodeError, RecursionError) as error:
        raise UsageError(f"{file.name} is cut short or malformed: {error}.") from None
    return tasks if isinstance(tasks, list) else [tasks]


def _chosen_results(task: _Task) -> list[Result]:
    """Returns the results of the ground truth, or else of the annotation that was changed last."""

    def rank(annotation: _Annotation) -> tuple[bool, str]:
        changed = annotation.updated_at or annotation.created_at or ""
        # Without its zone, a time of whole seconds sorts before the fractions that follow it.
        return bool(annotation.ground_truth), str(changed).removesuffix("Z")

    ranked = sorted(task.submitted(), key=rank)  # among equals, the last in the file stays last
    return (ranked[-1].result or []) if ranked else []


def _check_single_images(file: TextFile, results: Sequence[Result]) -> set[str]:
    """Returns what the results are about. Raises UsageError for videos, or for several images."""
    if any(result.type.startswith(_VIDEO_TYPES) for result in results):
        raise UsageError(f"{file.name} has Label Studio's video tracks, which are not supported.")
    shown = {one.to_name for one in results if one.to_name and (one.is_drawn or one.is_choice)}
    if len(shown) > 1:
        raise UsageError(
            f"{file.name} has labels for several items in a task ({listed(sorted(shown))}), "
            "which is not supported."
        )
    return shown


def _name_in(task: _Task, key: str) -> str:
    url = task.data.get(key)
    if not isinstance(url, str) or not url.strip():
        raise Rejected(f"its data has no {quoted(key)}")
    if url.startswith("data:"):
        raise Rejected("its image lies within the JSON, which is not supported")
    return image_name(url.strip())


def _check_not_rotated(task: _Task, regions: Sequence[Sequence[Result]]) -> None:
    """Raises Rejected for a rotated view in an old export, where it also moved the regions."""
    if task.completions and any(group[0].image_rotation for group in regions):
        raise Rejected("a rotated image from before Label Studio 1.0 is not supported")


def _unused_in(task: _Task, key: str) -> Counter[str]:
    """Counts what a task holds beside its image and its annotations."""
    unused = Counter(f"data {quoted(other)}" for other in task.data if other != key)
    unused["cancelled annotation"] = len(task.all_annotations()) - len(task.submitted())
    unused["prediction"] = len(task.predictions or ())
    unused["draft"] = len(task.drafts or ())
    unused["meta of a task"] = int(bool(task.meta))
    return unused
