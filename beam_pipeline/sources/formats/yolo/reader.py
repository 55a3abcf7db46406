"""Reads the YOLO label files that detection has paired with their images."""

from collections import Counter
from collections.abc import Sequence

from beam_pipeline.core.messages import counted
from beam_pipeline.fields.rows import Annotations, SourceInfo
from beam_pipeline.sources.annotations.per_image_files import ImageEntry, PerImageFileSource
from beam_pipeline.sources.formats.yolo.label_file import POLYGONS, REPEATED, LabelParser


class YoloSource(PerImageFileSource):
    """A source with a text file of boxes, polygons or poses for each image.

    Args:
        top: The folder that the names of the images and the label files are relative to.
        entries: Each image with its split and its label file.
        parser: The parser, which knows the classes and the kinds of annotation to store.
        keypoint_names: The names of the keypoints, if those are stored.
        expects_polygons: Whether detection saw polygons. If it did not and some turn up, the
            source summary says what became of them.
        summary: The lines of the source summary that are known before the label files are read.
    """

    def __init__(
        self,
        top: str,
        entries: Sequence[ImageEntry],
        *,
        parser: LabelParser,
        keypoint_names: Sequence[str],
        expects_polygons: bool,
        summary: Sequence[str],
    ) -> None:
        super().__init__(top, entries)
        self._parser = parser
        self._keypoint_names = keypoint_names
        self._expects_polygons = expects_polygons
        self._summary = summary

    def info(self) -> SourceInfo:
        summary = list(self._summary)
        if self.remarks[REPEATED]:
            summary.append(f"Dropped {counted(self.remarks[REPEATED], 'repeated row')}.")
        if self.remarks[POLYGONS] and not self._expects_polygons:
            summary.append("Polygons are stored as the boxes around them.")
        return SourceInfo(
            description="YOLO",
            images=[self.top],
            boxes=True,
            box_names=self._parser.class_names,
            instance_masks="masks" in self._parser.kinds,
            keypoints=self._keypoint_names,
            fractions=True,
            reading=summary,
        )

    def parse(self, data: bytes, remarks: Counter[str]) -> Annotations:
        return self._parser.parse(data, remarks)
