"""The real DataflowRunner, against the storage emulator and a stand-in for Dataflow's REST API."""

import http.server
import json
import os
import signal
import subprocess
import sys
import threading
from urllib.parse import parse_qs, urlsplit

import pytest
from apache_beam.portability.api import beam_runner_api_pb2

from beam_pipeline.storage import store_for
from tests.support.environments import can_import
from tests.support.making import ROOT, cli, contents, start, wait_for
from tests.support.stores import download, upload

MESSAGES_PER_PAGE = 2
# What Dataflow would do with the staged graph, as far as one process can.
RUN_STAGED_GRAPH = """
import sys
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.portability import python_urns
from apache_beam.portability.api import beam_runner_api_pb2
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
graph = beam_runner_api_pb2.Pipeline.FromString(open(sys.argv[1], "rb").read())
for environment in graph.components.environments.values():
    environment.urn, environment.payload = python_urns.EMBEDDED_PYTHON, b""
FnApiRunner().run_via_runner_api(graph, PipelineOptions([]))
"""


class Api:
    """The state of the stand-in's one job, which a test may change."""

    def __init__(self):
        self.requests = []
        self.state = "RUNNING"
        self.messages = []  # pairs of an importance and a text

    def answer(self, method, url, body):
        self.requests.append((method, url, body))
        if method == "PUT":
            self.state = "CANCELLED"
        if "/messages" not in url:
            return {"id": "job-1", "currentState": f"JOB_STATE_{self.state}"}
        query = parse_qs(urlsplit(url).query)
        first = int(query.get("pageToken", ["0"])[0])
        end = first + MESSAGES_PER_PAGE
        page = [
            {"time": f"2026-01-01T00:00:{first:02}Z", "messageText": text}
            | {"messageImportance": f"JOB_MESSAGE_{importance}"}
            for importance, text in self.messages[first:end]
            if importance == "ERROR" or "minimumImportance" not in query
        ]
        return {"jobMessages": page, "nextPageToken": str(end) if end < len(self.messages) else ""}

    def polls(self):
        return sum("/jobs/job-1" in url for _, url, _ in self.requests)


@pytest.fixture
def dataflow(gs, faces):
    """The flags for a job, and the API that they name."""
    pytest.importorskip("google.cloud.storage")
    api = Api()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            answer = json.dumps(api.answer(self.command, self.path, body)).encode()
            self.send_response_only(200)
            self.send_header("Content-Length", str(len(answer)))
            self.end_headers()
            self.wfile.write(answer)

        do_POST = do_PUT = do_GET

    if not store_for(gs).is_folder(f"{gs}/faces"):
        upload(faces.parent / "img_align_celeba", f"{gs}/faces")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        flags = f"--images {gs}/faces --project my-project --region europe-west1 --no_auth"
        flags += f" --dataflow_endpoint http://localhost:{server.server_port}"
        yield flags.split(), api
        server.shutdown()


def start_job(dataflow, source, folder):
    """Returns the launcher, once it follows the job."""
    flags, api = dataflow
    places = [source, f"{folder}/out", "--temp_location", f"{folder}/tmp"]
    launcher = start("convert", *places, "--runner", "DataflowRunner", *flags)
    wait_for(lambda: api.polls() > 2, job=launcher)
    return launcher


def test_the_staged_package_and_graph_convert_in_a_clean_environment(
    dataflow, gs, faces, make_environment, offline, tmp_path
):
    command = [ROOT / "launch/dataflow.sh", faces, f"{gs}/staged/out", *dataflow[0], "--detach"]
    command += ["--temp_location", f"{gs}/staged/tmp", "--num-shards", "3"]
    environment = {**offline, **os.environ, "IMG2TFRECORD_VENV": sys.prefix}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert "dataflow/jobs/europe-west1/job-1?project=my-project" in done.stderr, done.stderr
    staged = download(f"{gs}/staged/tmp", tmp_path / "staged")
    python = make_environment(*staged.rglob("*.whl"))
    assert not can_import(python, "tensorflow")
    graph = next(staged.rglob("pipeline.pb"))
    subprocess.run([python, "-I", "-c", RUN_STAGED_GRAPH, graph], check=True)
    cli("convert", faces, tmp_path / "local", "--num-shards", "3")
    stamped = ["receipts.jsonl"]
    found = contents(download(f"{gs}/staged/out", tmp_path / "out"), stamped)
    assert found == contents(tmp_path / "local", stamped)


def test_the_graph_does_not_grow_with_the_rows(dataflow, gs, tmp_path):
    flags, api = dataflow
    sizes = []
    for name, rows in (("a", 2_000), ("b", 2_000_000)):
        (tmp_path / name).write_text("000001.jpg 1\n" * rows)
        places = [tmp_path / name, f"{gs}/{name}/out", "--temp_location", f"{gs}/{name}/tmp"]
        cli("convert", *places, "--runner", "DataflowRunner", *flags, "--detach")
        graph = next(download(f"{gs}/{name}/tmp", tmp_path / f"{name}-tmp").rglob("pipeline.pb"))
        steps = len(
            beam_runner_api_pb2.Pipeline.FromString(graph.read_bytes()).components.transforms
        )
        sizes.append((steps, graph.stat().st_size, len(api.requests[-1][2])))
    print(sizes)
    # Compressing random job names moves the sizes by a few bytes either way.
    assert sizes[1] == pytest.approx(sizes[0], rel=0.01) and sizes[1][1] < 100_000


def test_ctrl_c_cancels_the_job(dataflow, gs, faces):
    launcher = start_job(dataflow, faces, f"{gs}/cancel")
    launcher.send_signal(signal.SIGINT)
    assert launcher.wait(60) == 130
    assert dataflow[1].state == "CANCELLED"
    assert store_for(gs).info(f"{gs}/cancel/out/.work/running.json") is None


def error_after(launcher, api, state, *errors):
    """Ends the job, with its errors on a late page among other messages."""
    chatter = [("BASIC", f"Executing operation {number}") for number in range(5)]
    api.messages = [*chatter, *(("ERROR", text) for text in errors), ("BASIC", "Cleaning up.")]
    api.state = state
    _, said = launcher.communicate(timeout=120)
    assert launcher.returncode == 1 and "Traceback" not in said, said
    return said.splitlines()[-1]


def test_a_job_that_exceeds_max_bad_prints_that_cause(dataflow, gs, faces, tmp_path):
    (source := tmp_path / "list.txt").write_text("000001.jpg 1\n000002.jpg 0\nabsent.jpg 0\n")
    launcher = start_job(dataflow, source, f"{gs}/bad")
    graph = next(download(f"{gs}/bad/tmp", tmp_path / "staged").rglob("pipeline.pb"))
    command = [sys.executable, "-c", RUN_STAGED_GRAPH, graph]
    traceback = subprocess.run(command, capture_output=True, text=True).stderr
    summary = "Workflow failed. Causes: The job failed because a work item has failed 4 times."
    error = error_after(launcher, dataflow[1], "FAILED", traceback, summary)
    assert error.startswith("error: Rejected 1 of 3 rows, but --max-bad allows 0.")
    assert "'absent.jpg': file not found" in error
    assert store_for(gs).info(f"{gs}/bad/out/.work/running.json") is None


@pytest.mark.parametrize(
    ("state", "errors", "expected"),
    [
        ("CANCELLED", [], "error: The job was cancelled on its cluster."),
        (
            "FAILED",
            ["Quota 'CPUS' exceeded.", "Workflow failed."],
            "error: The job failed: Quota 'CPUS' exceeded.",
        ),
        (
            "FAILED",
            ["Out of memory: Killed process", "Workflow failed."],
            "out of memory. Choose a --worker_machine_type",
        ),
    ],
    ids=["cancelled", "quota", "memory"],
)
def test_other_ends_are_explained(state, errors, expected, dataflow, gs, faces, tmp_path):
    launcher = start_job(dataflow, faces, f"{gs}/{tmp_path.name}")
    assert expected in error_after(launcher, dataflow[1], state, *errors)
