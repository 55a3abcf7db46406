"""The columns of a packed table that hold images: which is which, and where each image lies."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import listed, quoted
from beam_pipeline.core.vocabulary import IMAGE_NAMES, fold, is_mask_column, is_mask_or_depth_column
from beam_pipeline.sources.options import NONE, LabelOptions

# Joins an embedded image's folder and name into its path. The paths of masks are digested in
# this spelling by the fingerprints of released datasets.
FOLDER_END = "/./"


@dataclass
class EmbeddedImages:
    """The image column of a block. Iterating over it gives each image's path, as a table has."""

    # Where each image lies, such as `train.parquet/#12`. It is "" for an image in its own file.
    folders: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)  # as they are stored in the records
    problems: dict[int, str] = field(default_factory=dict)  # by position in the block

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[str]:
        for folder, name in zip(self.folders, self.names, strict=True):
            yield f"{folder}{FOLDER_END}{name}" if folder else name

    def __contains__(self, path: object) -> bool:
        return any(path == own_path for own_path in self)

    def take(self, positions: Sequence[int]) -> "EmbeddedImages":
        """Returns the images at these positions."""
        return EmbeddedImages(
            [self.folders[old] for old in positions],
            [self.names[old] for old in positions],
            {new: self.problems[old] for new, old in enumerate(positions) if old in self.problems},
        )


def choose_image_columns(
    names: Sequence[str], options: LabelOptions, source_name: str
) -> tuple[str, str | None]:
    """Returns the column of the images and that of their masks, among those that hold images."""
    for option, name in (("image", options.image_column), ("mask", options.mask_column)):
        if name and name not in names:
            raise UsageError(
                f"--{option}-column: {source_name} has no images in {quoted(name)}, but in "
                f"{listed(names)}."
            )
    image = options.image_column or _guess_image_column(names, options.mask_column, source_name)
    if options.mask_column:
        return image, options.mask_column
    masks = [name for name in names if name != image and is_mask_column(fold(name))]
    if len(masks) > 1 and options.label_type != NONE:
        raise UsageError(f"{source_name} has masks in {listed(masks)}. Choose with --mask-column.")
    return image, next(iter(masks), None)


def _guess_image_column(names: Sequence[str], mask_column: str | None, source_name: str) -> str:
    candidates = [name for name in names if name != mask_column]
    unlike_masks = [name for name in candidates if not is_mask_or_depth_column(fold(name))]
    candidates = unlike_masks or candidates
    named_for_images = [name for name in candidates if fold(name) in IMAGE_NAMES]
    candidates = named_for_images or candidates
    if len(candidates) != 1:
        raise UsageError(
            f"{source_name} has images in {listed(names)}. Choose with --image-column, and name "
            "any masks with --mask-column."
        )
    return candidates[0]
