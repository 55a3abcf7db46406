"""The Python interface in a real kernel, and the tools as functions."""

import time
from pathlib import Path

import nbformat
import psutil
import pytest
from jupyter_client.manager import start_new_kernel
from nbclient import NotebookClient

from beam_pipeline import UsageError, toolbox
from beam_pipeline.job import convert
from tests.support.making import ROOT, finished_shards, wait_for, write_images


@pytest.mark.slow
def test_the_example_notebook(tmp_path):
    notebook = nbformat.read(ROOT / "examples/notebook.ipynb", 4)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    _, converted, previewed, audited, trained = (
        cell.outputs for cell in notebook.cells if cell.cell_type == "code"
    )
    progress, summary = (output.data["text/html"] for output in converted if "data" in output)
    assert "class folders, 300 rows" in progress and 'value="300" max="300"' in progress
    assert "<th>train<td>240" in summary and "ellipse, rectangle" in summary
    assert "image/png" in previewed[-1].data and "Leaks" in audited[-1].data["text/html"]
    printed = "".join(output.text for output in trained if output.get("name") == "stdout")
    assert float(printed.split()[-1]) > 0.9


SLOW_CELL = """
import time
from beam_pipeline.job import convert
convert("in", "out", transform=lambda sample: time.sleep(0.05) or sample, num_shards=40, workers=2)
"""


@pytest.mark.slow
def test_an_interrupted_cell_stops_its_workers_and_goes_on_later(tmp_path):
    write_images(tmp_path / "in", [f"{number}.png" for number in range(200)])
    manager, client = start_new_kernel(cwd=tmp_path)
    try:
        client.execute(SLOW_CELL)
        wait_for(lambda: finished_shards(tmp_path / "out") > 2)
        manager.interrupt_kernel()
        assert client.get_shell_msg(timeout=60)["content"]["ename"] == "KeyboardInterrupt"
        assert not psutil.Process(manager.provisioner.pid).children(recursive=True)
        assert not (tmp_path / "out/manifest.json").exists()
        time.sleep(1)  # a kernel drops the requests that follow an error at once
        client.execute(SLOW_CELL)
        assert client.get_shell_msg(timeout=120)["content"]["status"] == "ok"
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    assert toolbox.verify(tmp_path / "out").records == 200


def test_the_tools_as_functions(tmp_path):
    write_images(tmp_path / "in", ["<b>/a.png", "dog/b.png"])
    manifest = convert(tmp_path / "in", out := tmp_path / "out")
    assert "&lt;b&gt;, dog" in manifest._repr_html_()
    assert toolbox.preview(out, "train").width > 100
    report = toolbox.audit(out, workers=1)
    assert report.findings["num_records"] == 2 and str(report).startswith("2 records")
    assert toolbox.extract([out], tmp_path / "files", name="dog/b.png") == 1
    assert (tmp_path / "files/images/dog/b.png").exists() and toolbox.verify(out, decode=True)
    next(Path(out).glob("*.tfrecord")).write_bytes(b"")
    assert not (verdict := toolbox.verify(out)) and "missing" in verdict.faults[0]
    with pytest.raises(UsageError, match="no option 'height'"):
        toolbox.extract(out, tmp_path / "more", height=3)
