"""Reads the YOLO label files that detection has paired with their images."""

from collections import Counter
from collections.abc import Sequence

from beam_pipeline.core.messages import counted
from beam_pipeline.fields.rows import Annotations, SourceInfo
from beam_pipeline.sources.annotations.per_image_files import ImageEntry, PerImageFileSource
from beam_pipeline.sources.formats.yolo.inference import Contents
from beam_pipeline.sources.formats.yolo.label_file import CONFIDENCES, POLYGONS, REPEATED


class YoloSource(PerImageFileSource):
    """A source with a text file of boxes, polygons or poses for each image, or a mask, or both.

    Args:
        top: The folder that the names of the images, the label files and the masks are relative to.
        entries: Each image with its split and its files.
        contents: What is stored, with the parser of the label files.
        summary: The lines of the source summary that are known before the label files are read.
    """

    def __init__(
        self, top: str, entries: Sequence[ImageEntry], *, contents: Contents, summary: Sequence[str]
    ) -> None:
        super().__init__(top, entries)
        self._contents = contents
        self._summary = summary

    def info(self) -> SourceInfo:
        contents = self._contents
        parser, masks = contents.parser, contents.class_masks
        return SourceInfo(
            description="YOLO",
            images=[self.top],
            boxes=parser is not None,
            box_names=parser.class_names if parser else (),
            instance_masks=parser is not None and "masks" in parser.kinds,
            keypoints=contents.keypoint_names,
            flip_idx=contents.flip_idx,
            fractions=parser is not None,
            masks=contents.reads_mask_files,
            mask_folder=self.top if contents.reads_mask_files else "",
            mask_names=masks.names if masks else (),
            mask_values=masks.mask_values if masks else None,
            reading=[*self._summary, *self._describe_remarks()],
        )

    def parse(self, data: bytes, remarks: Counter[str]) -> Annotations:
        assert self._contents.parser  # without one, no entry has a label file
        return self._contents.parser.parse(data, remarks)

    def _describe_remarks(self) -> list[str]:
        lines = []
        if self.remarks[REPEATED]:
            lines.append(f"Dropped {counted(self.remarks[REPEATED], 'repeated row')}.")
        if self.remarks[POLYGONS] and not self._contents.expects_polygons:
            lines.append("Polygons are stored as the boxes around them.")
        if self.remarks[CONFIDENCES] and self._contents.keypoint_names:
            lines.append(
                f"{counted(self.remarks[CONFIDENCES], 'pose')} with confidences, which are not "
                "stored: a point is visible unless its confidence is 0, or it lies at 0 0."
            )
        return lines
