"""Gives the colour of each class in RGB masks: VOC's official one, or that of a label map."""

import re
from collections.abc import Sequence

from beam_pipeline.core.messages import quoted
from beam_pipeline.sources.text.text_file import TextFile


def official_palette() -> list[list[int]]:
    """Returns the red, green and blue of the classes 0 to 254."""
    return [_official_colour(class_number) for class_number in range(255)]


def _official_colour(class_number: int) -> list[int]:
    """Returns the red, green and blue that VOC gives a class.

    The number's bits, lowest first, go to the three channels in turn, and fill each channel from
    its highest bit down.
    """
    colour = [0, 0, 0]
    for position in range(9):
        if (class_number >> position) & 1:
            turn, channel = divmod(position, 3)
            colour[channel] += 128 >> turn
    return colour


def read_label_map(file: TextFile) -> dict[str, Sequence[int]]:
    """Returns each class's colour from CVAT's labelmap.txt, whose lines are `name:r,g,b:...`.

    A class without a colour gets the official one for its position.
    """
    classes: dict[str, Sequence[int]] = {}
    for line_number, line in file.lines():
        if line.startswith("#"):
            continue
        name, _, rest = line.partition(":")
        colour_text, _, _ = rest.partition(":")
        colour = [int(value) for value in re.findall("[0-9]{1,4}", colour_text)]
        is_valid_colour = not colour or (len(colour) == 3 and max(colour) <= 255)
        if name in classes or not is_valid_colour:
            raise file.error(line_number, f"{quoted(line)} is not a new class and its colour.")
        classes[name] = colour or _official_colour(len(classes))
    return classes
