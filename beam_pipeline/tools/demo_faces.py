"""Generates a small look-alike of CelebA, with drawn faces whose attributes can be seen."""

import random
from collections.abc import Iterable, Sequence
from pathlib import Path

from PIL import Image, ImageDraw

# All of CelebA's attributes, in its order.
ATTRIBUTES = (
    *("5_o_Clock_Shadow", "Arched_Eyebrows", "Attractive", "Bags_Under_Eyes", "Bald", "Bangs"),
    *("Big_Lips", "Big_Nose", "Black_Hair", "Blond_Hair", "Blurry", "Brown_Hair", "Bushy_Eyebrows"),
    *("Chubby", "Double_Chin", "Eyeglasses", "Goatee", "Gray_Hair", "Heavy_Makeup"),
    *("High_Cheekbones", "Male", "Mouth_Slightly_Open", "Mustache", "Narrow_Eyes", "No_Beard"),
    *("Oval_Face", "Pale_Skin", "Pointy_Nose", "Receding_Hairline", "Rosy_Cheeks", "Sideburns"),
    *("Smiling", "Straight_Hair", "Wavy_Hair", "Wearing_Earrings", "Wearing_Hat"),
    *("Wearing_Lipstick", "Wearing_Necklace", "Wearing_Necktie", "Young"),
)
# The accessories that a drawn face may wear.
VISIBLE = ("Eyeglasses", "Wearing_Earrings", "Wearing_Hat", "Wearing_Necklace", "Wearing_Necktie")
_SKINS = ((255, 224, 196), (241, 194, 150), (205, 150, 105), (160, 110, 72), (112, 76, 52))
_HAIRS = ((30, 26, 24), (96, 58, 30), (214, 178, 96), (150, 150, 150), (150, 62, 30))


def draw_face(seed: int) -> tuple[Image.Image, set[str]]:
    """Returns a face of 178×218 pixels, and the attributes that it shows."""
    rng = random.Random(seed)
    shown = {name for name in (*VISIBLE, "Smiling") if rng.random() < 0.4}
    x, y = 89 + rng.randint(-6, 6), 98 + rng.randint(-6, 6)
    skin = rng.choice(_SKINS)

    def color(low: int, high: int) -> tuple[int, ...]:
        """Returns a random colour with each channel from `low` to `high`."""
        return tuple(rng.randint(low, high) for _ in range(3))

    def around(dx: int, dy: int, rx: int, ry: int) -> tuple[int, int, int, int]:
        """Returns the box with radii rx and ry, whose centre is dx and dy from the face's."""
        return x + dx - rx, y + dy - ry, x + dx + rx, y + dy + ry

    image = Image.new("RGB", (178, 218), color(150, 235))
    pen = ImageDraw.Draw(image)
    pen.ellipse(around(0, 125, 80, 62), color(40, 140))  # shoulders
    pen.rectangle(around(0, 54, 15, 16), skin)  # neck
    pen.ellipse(around(0, -14, 48, 50), rng.choice(_HAIRS))
    pen.ellipse(around(0, 4, 41, 50), skin)  # face
    for side in (-1, 1):
        pen.ellipse(around(43 * side, 6, 6, 10), skin)  # ear
        pen.ellipse(around(17 * side, -2, 7, 5), "white")  # eye
        pen.ellipse(around(17 * side, -2, 3, 3), (40, 30, 30))  # pupil
        if "Eyeglasses" in shown:
            pen.rounded_rectangle(around(18 * side, -2, 16, 12), 6, outline="black", width=4)
        if "Wearing_Earrings" in shown:
            pen.ellipse(around(45 * side, 24, 7, 8), (255, 200, 0), (130, 90, 0))
    pen.line([(x, y + 2), (x - 4, y + 17), (x + 3, y + 17)], (90, 60, 45), 2)  # nose
    mouth = around(0, 27, 16, 11 if "Smiling" in shown else 2)
    pen.arc(mouth, 10, 170, (150, 30, 40), 3)
    if "Wearing_Hat" in shown:
        felt = color(0, 130)
        pen.rectangle(around(0, -60, 36, 22), felt)
        pen.ellipse(around(0, -38, 64, 9), felt)
    if "Wearing_Necktie" in shown:
        corners = ((-7, 70), (7, 70), (4, 80), (11, 112), (0, 122), (-11, 112), (-4, 80))
        pen.polygon([(x + dx, y + dy) for dx, dy in corners], (220, 30, 40))
    if "Wearing_Necklace" in shown:
        for dx in range(-30, 31, 10):
            pen.ellipse(around(dx, 90 - dx * dx // 45, 5, 5), "white")
    return image, shown


def write_attribute_list(path: Path, rows: Sequence[tuple[str, Iterable[str]]]) -> None:
    """Writes the attributes of each file name as CelebA does.

    That is a count, the attributes' names, and then padded columns, with CRLF after each line.
    """
    with path.open("w", newline="\r\n") as file:
        file.write(f"{len(rows)}\n{' '.join(ATTRIBUTES)} \n")
        for name, shown in rows:
            flags = " ".join(" 1" if attribute in shown else "-1" for attribute in ATTRIBUTES)
            file.write(f"{name} {flags}\n")


def write_dataset(folder: Path, count: int) -> Path:
    """Writes img_align_celeba/ and list_attr_celeba.txt, and returns the list's path."""
    images = folder / "img_align_celeba"
    images.mkdir(parents=True, exist_ok=True)
    rows = []
    for number in range(1, count + 1):
        image, shown = draw_face(number)
        image.save(images / f"{number:06d}.jpg", quality=85)
        rows.append((f"{number:06d}.jpg", shown))
    write_attribute_list(folder / "list_attr_celeba.txt", rows)
    return folder / "list_attr_celeba.txt"
