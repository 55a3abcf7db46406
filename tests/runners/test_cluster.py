"""What the launcher does around a cluster: its options, its polls, and its failures."""

import http.server
import json
import subprocess
import sys
import threading
from types import SimpleNamespace

import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.flink_uber_jar_job_server import FlinkBeamJob

from beam_pipeline import JobError, UsageError
from beam_pipeline.encode.subprocess_pool import MAY_LACK_MEMORY
from beam_pipeline.job import Config, convert
from beam_pipeline.pipeline import graph, internals
from beam_pipeline.pipeline.failures import LOCAL_MEMORY_ADVICE, failure_from
from beam_pipeline.pipeline.spreading import Spreading
from beam_pipeline.runners import cluster, following
from beam_pipeline.runners.targets import find_target

FLINK = ["--runner", "FlinkRunner", "--flink_version", "1.20"]


def test_options_of_the_java_side_are_passed_on():
    flags = ["--max_bundle_size", "5000", "--executionModeForBatch=BATCH_FORCED"]
    options = find_target([*FLINK, *flags])(False, None).options
    passed = options.get_all_options(retain_unknown_options=True)
    assert passed["max_bundle_size"] == "5000" and passed["executionModeForBatch"]


@pytest.mark.parametrize(
    "flags",
    [["--max_bundle_size", "5"], [*FLINK, "--flink_mastr", "x"], [*FLINK, "--num_shards", "3"]],
)
def test_they_are_refused_locally_and_slips_everywhere(flags):
    with pytest.raises(UsageError, match="Neither img2tfrecord nor Beam has"):
        find_target(flags, ["--num-shards"])


@pytest.mark.parametrize(
    ("flags", "spreading"),
    [
        ([], Spreading.KEYS),
        (["--flink_version", "2.0"], Spreading.RESHUFFLE),
        (["--use_data_stream_for_batch"], Spreading.RESHUFFLE),
    ],
)
def test_shards_are_spread_as_that_flink_needs(flags, spreading):
    assert find_target([*FLINK, *flags])(False, None).spreading is spreading


@pytest.mark.slow
def test_a_callers_process_keeps_its_beam_and_grpc(faces, tmp_path):
    code = """
import sys, grpc._server as server
from apache_beam.internal.gcp import auth
from beam_pipeline.job import Config, convert
from beam_pipeline.runners.targets import find_target
def state():
    return server._Server.add_insecure_port, auth._Credentials._credentials_init
before = state()
convert(Config(*sys.argv[1:]), ["--direct_num_workers", "2"])
find_target(flags := ["--runner", "FlinkRunner", "--no_auth"])
assert state() == before
find_target(flags, owns_process=True)
assert not set(state()) & set(before)
"""
    subprocess.run([sys.executable, "-c", code, faces, tmp_path], check=True)


@pytest.fixture
def run_with(faces, tmp_path, monkeypatch):
    """Converts on a cluster whose polls are answered by `answer(do_the_job)`."""
    monkeypatch.setattr(following, "_WARN_AFTER", 0.3)
    monkeypatch.setattr(following, "PATIENCE", 2)

    def run(answer):
        def submit(self, job, wheel):
            def do_the_job():
                with cluster.beam.Pipeline("FnApiRunner") as pipeline:
                    graph.build(pipeline, job)

            return SimpleNamespace(do_the_job=do_the_job)

        monkeypatch.setattr(cluster.ClusterRunner, "submit", submit)
        monkeypatch.setattr(cluster.ClusterRunner, "state", lambda _, job: answer(job.do_the_job))
        external = ["--environment_type", "EXTERNAL", "--environment_config", "localhost:1"]
        return convert(Config(faces, tmp_path), PipelineOptions([*FLINK, *external]))

    return run


def unreachable(*_):
    raise ConnectionError("connection refused")


def test_failed_polls_are_tried_again(run_with, warnings, monkeypatch):
    monkeypatch.setattr(following, "PATIENCE", 600)

    def answer(do_the_job):
        if not warnings:
            unreachable()
        do_the_job()
        return "DONE"

    assert run_with(answer).num_records == 60
    assert warnings[0] == "The runner cannot be asked: connection refused. Trying again."


def test_a_silent_runner_is_no_failed_job_and_its_marker_stays(run_with, tmp_path):
    with pytest.raises(JobError, match=r"connection refused\. The job may still be running"):
        run_with(unreachable)
    assert (tmp_path / ".work/running.json").exists()


def test_a_job_that_finishes_unheard_is_known_by_its_manifest(run_with, monkeypatch):
    monkeypatch.setattr(following, "PATIENCE", 600)
    assert run_with(lambda do_the_job: unreachable(do_the_job())).num_records == 60


def test_workers_that_never_come_are_asked_after(run_with, warnings, monkeypatch):
    monkeypatch.setattr(cluster, "START_SECONDS", 0.2)
    with pytest.raises(JobError):
        run_with(lambda _: "FAILED" if warnings else "RUNNING")
    assert warnings[0].startswith("No worker has begun a shard") and "Apache Beam" in warnings[0]


_TRACE = """java.lang.RuntimeException: Error received from SDK harness for instruction 2: Traceback
beam_pipeline.core.errors.JobError: Rejected 9 of 60 rows. [while running 'Commit']

\tat org.apache.beam.runners.fnexecution.control.FnApiControlClient.onNext(Client.java:160)"""


@pytest.mark.parametrize(
    "reply",
    [
        {"root-exception": _TRACE, "all-exceptions": []},
        {"exceptionHistory": {"entries": [{"stacktrace": _TRACE}, {"stacktrace": "an older one"}]}},
    ],
    ids=["Flink 1", "Flink 2"],
)
def test_our_message_is_found_in_flinks_reply(reply):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response_only(200 if self.path == "/v1/jobs/7/exceptions" else 404)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        job = FlinkBeamJob(f"http://127.0.0.1:{server.server_port}", "", "job", "", None, None)
        job._flink_job_id = "7"
        result = SimpleNamespace(_job_id="job", _job_service=SimpleNamespace(_jobs={"job": job}))
        assert str(failure_from(internals.errors_of(result), "")) == "Rejected 9 of 60 rows."


def test_the_cause_within_grpcs_text_is_given_and_not_its_last_line():
    trace = """grpc._channel._InactiveRpcError: <_InactiveRpcError of RPC that terminated with:
\tstatus = StatusCode.UNAVAILABLE
\tdetails = "failed to connect to all addresses"
>"""
    assert "The job failed: failed to connect to all addresses." in str(failure_from(trace, ""))


def test_a_panic_of_prism_is_given_and_not_its_stack():
    trace = """panic in stage.Execute bundle processing goroutine: nil map, stage: &{},stackTrace:
goroutine 7 [running]:
\terrgroup.go:78 +0x95"""
    assert "The job failed: nil map." in str(failure_from(trace, ""))


_DECODER_KILLED = (
    "beam_pipeline.core.errors.JobError: Cannot convert a.tif, which may well be valid: "
    f"the decoder's process died (Killed), {MAY_LACK_MEMORY}. [while running 'Encode']"
)


@pytest.mark.parametrize(
    ("trace", "cause"),
    [
        ("Traceback (most recent call last):\nMemoryError", "A worker ran out of memory."),
        ("java.lang.OutOfMemoryError: Java heap space", "A Java process of the runner ran out"),
        ("Root cause: The worker lost contact with the service.", "A worker died"),
        ("io.grpc.StatusRuntimeException: CANCELLED: client cancelled", "A worker died"),
        (_DECODER_KILLED, "Cannot convert a.tif"),
    ],
)
def test_advice_on_memory_fits_the_runner(trace, cause, run_with, monkeypatch):
    monkeypatch.setattr(cluster.ClusterRunner, "errors", lambda *_: trace)
    with pytest.raises(JobError, match=f"^{cause}.* or fewer slots.$") as failure:
        run_with(lambda _: "FAILED")
    assert "--workers" not in str(failure.value)
    assert str(failure_from(trace, LOCAL_MEMORY_ADVICE)).endswith(" Lower --workers.")
