from beam_pipeline.job import Annotations, Box, Config, Row, SourceInfo, convert
from tests.support.making import write_images

ORDINARY = ["می\u200cرود", "東京\u3000タワー", "a\xa0b", "👩\u200d🔬", "soft\xadhyphen"]


class Named:
    def __init__(self, folder, names):
        self.folder, self.names = write_images(folder, ["a.jpg"]), names

    def info(self):
        return SourceInfo(label_type=None, images=[str(self.folder)], boxes=True)

    def rows(self):
        boxes = [Box(2, 2, 20, 20, name) for name in self.names]
        yield Row("a.jpg", None, annotations=Annotations(boxes))


def labels_of(tmp_path, names):
    manifest = convert(Config(Named(tmp_path / "in", names), tmp_path / "out"))
    text = (tmp_path / "out/image.object.class.label.labels.txt").read_text()
    return manifest.box_classes, text.splitlines()


def test_ordinary_characters_are_kept(tmp_path):
    classes, lines = labels_of(tmp_path, ORDINARY)
    assert lines == list(classes) and set(lines[1:]) == set(ORDINARY)
    label_map = (tmp_path / "out/label_map.pbtxt").read_text()
    assert all(f"name: '{name}'" in label_map for name in ORDINARY)


def test_each_name_stays_one_line_that_tfds_can_tell_from_the_others(tmp_path):
    names = ["a", "a\u3000", "\u3000", "b\nc", "d\u2028e", "\x1b[2J", "\udcff"]
    _, lines = labels_of(tmp_path, names)
    assert set(lines[1:]) == {
        *("a", r"a\u3000", r"\u3000", r"b\nc", r"d\u2028e", r"\x1b[2J", r"\udcff")
    }
