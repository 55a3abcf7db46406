import ast
import shutil
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import grimp
import pytest

from beam_pipeline.job import Config, convert
from tests.support.making import ROOT

# Keras, which TensorFlow imports, tries for OpenCV by itself and does without it.
TRAP = """
import os, traceback
if any("/keras/" in frame.filename for frame in traceback.extract_stack()):
    raise ImportError
os._exit(99)
"""


def test_imports_run_one_way():
    program = shutil.which("lint-imports", path=Path(sys.executable).parent)
    done = subprocess.run([program, "--no-cache"], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_core_needs_only_msgspec_and_the_standard_library():
    for path in (ROOT / "beam_pipeline/core").glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                module = getattr(node, "module", None) or node.names[0].name
                assert module.partition(".")[0] in {
                    *sys.stdlib_module_names,
                    "beam_pipeline",
                    "msgspec",
                }, path


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "banned"),
    [
        (
            "main(['convert', SOURCE, OUT, '--height', '8', '--width', '8', '--overwrite'])",
            "tensorflow tifffile imagecodecs pillow_heif",
        ),
        ("main(['inspect', OUT]); main(['verify', OUT, '--decode'])", "tensorflow apache_beam cv2"),
        ("main(['preview', OUT, '--out', OUT + '/a.png'])", "tensorflow apache_beam cv2"),
        (
            "from beam_pipeline import reader as r\n"
            "assert list(r.data_source(OUT, height=9, width=9, resize='random-crop', flip=True))",
            "tensorflow apache_beam",
        ),
        ("main(['--help'])", "tensorflow apache_beam cv2 numpy rich"),
        (
            "from beam_pipeline import reader as r\n"
            "assert list(r.load(OUT)) and list(r.load_records(OUT))\n"
            "assert list(r.load_images(IMAGES))",
            "apache_beam cv2",
        ),
    ],
    ids=["convert", "inspect and verify", "preview", "data_source", "help", "reader"],
)
def test_what_is_never_imported(faces, tmp_path, code, banned):
    """Importing a banned module ends the process, be it the launcher or a worker."""
    convert(Config(faces, tmp_path / "out"))
    for module in banned.split():
        (tmp_path / f"{module}.py").write_text(TRAP)
    places = f"SOURCE, OUT, IMAGES = {str(faces), str(tmp_path / 'out'), str(faces.parent)}"
    start = f"import sys; sys.path[:0] = {[str(tmp_path), str(ROOT)]}\n{places}\n"
    start += "from beam_pipeline.cli.main import main as run\n"
    start += "def main(words): assert run(words) == 0\n"
    done = subprocess.run([sys.executable, "-c", start + code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_no_module_imports_itself_through_others():
    """Imports within functions and under TYPE_CHECKING count too."""
    graph = grimp.build_graph("beam_pipeline", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    TopologicalSorter(imports).prepare()  # which raises CycleError, with the cycle
    assert imports["beam_pipeline.pipeline.graph"]
