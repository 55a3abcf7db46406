"""Gives each class on a contact sheet a colour of its own."""

import numpy as np

Color = tuple[int, ...]

# These have a meaning of their own, so no class gets them or a colour near them.
IGNORED_COLOR = HIDDEN_POINT_COLOR = (255, 255, 255)
VISIBLE_POINT_COLOR = (0, 200, 83)

_FIRST_COLOR = (255, 59, 48)
_LEVELS = 32  # of each channel, which gives over 20,000 colours
_MIN_BRIGHTNESS, _MIN_CHROMA = 130, 60  # dark colours and greys vanish in an image
_CHANNEL_WEIGHTS = (3, 4, 2)  # roughly how well the eye sees a difference in red, green and blue


class Palette:
    """Chooses colours as classes turn up, each as far as possible from all that are taken.

    So a sheet that shows five of 150 classes has five colours that are easy to tell apart.
    """

    def __init__(self) -> None:
        levels = np.linspace(0, 255, _LEVELS).round().astype(int)
        grid = np.stack(np.meshgrid(levels, levels, levels), axis=-1).reshape(-1, 3)
        is_vivid = (grid.max(axis=1) >= _MIN_BRIGHTNESS) & (np.ptp(grid, axis=1) >= _MIN_CHROMA)
        self._candidates = grid[is_vivid]
        self._distances = np.full(len(self._candidates), np.inf)  # to the nearest colour taken
        self._colors: dict[str, Color] = {}
        self._mask_numbers: dict[str, int] = {}
        self._take(IGNORED_COLOR)
        self._take(VISIBLE_POINT_COLOR)

    def color_of(self, name: str) -> Color:
        """Returns the colour of a class, which its boxes and its masks share."""
        if name not in self._colors:
            farthest = tuple(self._candidates[self._distances.argmax()].tolist())
            self._colors[name] = farthest if self._colors else _FIRST_COLOR
            self._take(self._colors[name])
        return self._colors[name]

    def mask_class_name(self, name: str, number: int) -> str:
        """Returns the name of a mask's class, with its number if another has the same name."""
        is_first = self._mask_numbers.setdefault(name, number) == number
        return name if is_first else f"{name} ({number})"

    def classes(self) -> list[tuple[str, Color]]:
        """Returns the named classes that have a colour so far, sorted by name."""
        names = sorted(filter(None, self._colors), key=_numbers_by_value)
        return [(name, self._colors[name]) for name in names]

    def _take(self, color: Color) -> None:
        distances = (self._candidates - color) ** 2 @ _CHANNEL_WEIGHTS
        self._distances = np.minimum(self._distances, distances)


def _numbers_by_value(name: str) -> tuple[int, str]:
    return (len(name) if name.isdecimal() else 0), name.casefold()
