"""Small sources that several of the manual's pages convert."""

from pathlib import Path

from tests.support.making import write_images
from tests.support.scenes import scene, voc
from tests.support.trees import write_tree


def write_pets_and_streets():
    """Writes class folders with 25 cats and 6 dogs, and 8 images with Pascal VOC boxes."""
    cats = [f"cat/{number}.jpg" for number in range(25)]
    dogs = [f"dog/{number}.jpg" for number in range(6)]
    write_images(Path("pet-photos"), cats + dogs)
    write_tree(Path("street-photos"), [], voc(scene(8)))
