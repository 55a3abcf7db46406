from beam_pipeline.job import Config, LabelOptions, convert
from beam_pipeline.storage import store_for
from beam_pipeline.tools.inspect import inspect
from tests.support.making import write_images


def test_inspect_lists_the_folder_once_however_many_the_splits(tmp_path, monkeypatch):
    rows = [f"a.jpg,c{i % 2},s{i}" for i in range(30)]
    (write_images(tmp_path, ["a.jpg"]) / "t.csv").write_text("\n".join(rows))
    convert(Config(tmp_path / "t.csv", tmp_path / "out", labels=LabelOptions(split_column="3")))
    kind, listed = type(store_for("")), []
    infos = kind.infos
    monkeypatch.setattr(kind, "infos", lambda *given: listed.append(given) or infos(*given))
    report = inspect([str(tmp_path / "out")])
    assert len(listed) == 1 and len(report.data["splits"]) == 30
    assert "  and 18 further splits; --json has all" in report.lines
