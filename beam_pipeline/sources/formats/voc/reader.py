"""Reads the Pascal VOC files that detection has paired with their images."""

from collections import Counter
from collections.abc import Mapping, Sequence

from beam_pipeline.core.messages import counted, listed
from beam_pipeline.fields.rows import Annotations, SourceInfo
from beam_pipeline.sources.annotations.per_image_files import ImageEntry, PerImageFileSource
from beam_pipeline.sources.formats.voc.mask_colours import official_palette
from beam_pipeline.sources.formats.voc.xml_file import FLAGS, ROTATED, parse_annotation


class VocSource(PerImageFileSource):
    """A source with an XML file for each image, or a mask, or both.

    Args:
        top: The folder that the XML files' names are relative to.
        entries: Each image with its split and its files.
        image_folder: The folder that the images' names are relative to.
        stores_boxes: Whether the records get boxes.
        stores_masks: Whether the records get masks.
        mask_folder: The folder that the masks' names are relative to.
        mask_classes: The colour of each class in the masks, by name. If this is empty, VOC's
            official colours apply.
        summary: The lines of the source summary that are known before any XML file is read.
    """

    def __init__(
        self,
        top: str,
        entries: Sequence[ImageEntry],
        *,
        image_folder: str,
        stores_boxes: bool,
        stores_masks: bool,
        mask_folder: str,
        mask_classes: Mapping[str, Sequence[int]],
        summary: Sequence[str],
    ) -> None:
        super().__init__(top, entries)
        self._image_folder = image_folder
        self._stores_boxes = stores_boxes
        self._stores_masks = stores_masks
        self._mask_folder = mask_folder
        self._mask_classes = mask_classes
        self._summary = summary

    def info(self) -> SourceInfo:
        return SourceInfo(
            description="Pascal VOC",
            images=[self._image_folder],
            boxes=self._stores_boxes,
            box_fields=FLAGS if self._stores_boxes else (),
            masks=self._stores_masks,
            mask_names=list(self._mask_classes),
            mask_colors=list(self._mask_classes.values()) or official_palette(),
            mask_folder=self._mask_folder,
            reading=[*self._summary, *self._describe_remarks()],
        )

    def parse(self, data: bytes, remarks: Counter[str]) -> Annotations:
        return parse_annotation(data, remarks)

    def _describe_remarks(self) -> list[str]:
        """Returns the summary lines on the elements that were not read, and on rotated boxes."""
        lines = []
        unread = []
        for key, count in self.remarks.items():
            if key != ROTATED:
                owner, _, tag = key.partition(" ")
                unread.append(f"<{tag}> of {counted(count, owner)}")
        if unread:
            lines.append(f"Not stored: {listed(sorted(unread), 20)}.")
        if self.remarks[ROTATED]:
            boxes = counted(self.remarks[ROTATED], "box")
            lines.append(f"{boxes} with a rotation: the upright one around it is stored.")
        return lines
