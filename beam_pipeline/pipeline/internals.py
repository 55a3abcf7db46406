"""Every private name of Beam that we use. setup.py bounds Beam's version for this module's sake."""

import argparse
import logging
import os
import sys
import urllib.request
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

_FORKED_WORKER = "img2tfrecord:env:forked:v1"
# Connectors that `import apache_beam` loads if it can, and does without if it cannot.
_UNUSED_MODULES = (
    "apache_beam.io.aws.s3filesystem",
    "apache_beam.io.azure.blobstoragefilesystem",
    "apache_beam.io.gcp.bigquery",
    "apache_beam.io.gcp.gcsfilesystem",
    "apache_beam.io.hadoopfilesystem",
    "bson",
    "google.api_core",
    "google.auth",
    "google.cloud",
    "oauth2client",
    "pyarrow",
    "pymongo",
)


def import_lean_beam() -> None:
    """In half the time and memory, without its connectors. Only for a process of our own."""
    hidden = [name for name in _UNUSED_MODULES if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    import apache_beam.runners.portability.fn_api_runner.fn_runner  # noqa: F401

    for name in hidden:  # our own storage layer may need them
        del sys.modules[name]


def replace_sink(write_to_tfrecord: Any, sink: Any) -> None:
    write_to_tfrecord._sink = sink


def unknown_flags(flags: Sequence[str]) -> tuple[list[str], list[str]]:
    """The flags that Beam does not know, and all that it does. Raises ArgumentError."""
    from apache_beam.options.pipeline_options import PipelineOptions, _BeamArgumentParser

    parser = _BeamArgumentParser(allow_abbrev=False, exit_on_error=False, add_help=False)
    parser.conflict_handler = parser._optionals.conflict_handler = "resolve"
    for options in PipelineOptions.__subclasses__():
        options._add_argparse_args(parser)
    return argparse.ArgumentParser.parse_known_args(parser, flags)[1], [
        *parser._option_string_actions
    ]


def _flink_job(result: Any) -> Any:
    """The job behind a result, if it was sent to Flink's REST port in an uber jar."""
    job = getattr(getattr(result, "_job_service", None), "_jobs", {}).get(
        getattr(result, "_job_id", "")
    )
    return job if hasattr(job, "_flink_job_id") else None


def job_id(result: Any) -> str | None:
    if flink := _flink_job(result):
        return flink._flink_job_id
    return result.job_id() if hasattr(result, "job_id") else getattr(result, "_job_id", None)


def cancel(result: Any) -> None:
    if (flink := _flink_job(result)) is None:
        result.cancel()
        return
    # Beam's own cancel posts to a path that Flink does not have.
    url = f"{flink._master_url}/v1/jobs/{flink._flink_job_id}?mode=cancel"
    urllib.request.urlopen(urllib.request.Request(url, method="PATCH"), timeout=10).close()
    flink.delete_jar()


def skip_google_credentials() -> None:
    """Despite --no_auth, Beam looks for credentials, for half a minute."""
    from apache_beam.internal.gcp import auth

    auth._Credentials._credentials_init = True


@cache
def listen_on_loopback_only() -> None:
    """Beam's local runner and worker pool open their gRPC ports on every interface."""
    from grpc import _server

    add_port = _server._Server.add_insecure_port

    def add_loopback_port(server: Any, address: str) -> int:
        return add_port(server, address.replace("[::]:", "127.0.0.1:"))

    _server._Server.add_insecure_port = add_loopback_port


def stop_timed_flushes() -> None:
    """Beam's local runner flushes its streams from a timer, with no lock against their writers.

    What is written during such a flush is lost or garbled. A full or closed stream still flushes.
    """
    from apache_beam.runners.portability.fn_api_runner import worker_handlers

    worker_handlers.DATA_BUFFER_TIME_LIMIT_MS = 0


def local_runner(worker_pipes: Sequence[int]) -> Any:
    """Beam's FnApiRunner. Over each pipe, it tells a `serve_worker` where to connect."""
    from apache_beam.runners.portability.fn_api_runner import fn_runner, worker_handlers
    from apache_beam.transforms import environments

    if not worker_pipes:
        return fn_runner.FnApiRunner()
    listen_on_loopback_only()
    stop_timed_flushes()
    waiting = list(worker_pipes)

    class ForkedEnvironment(environments.Environment):
        def to_runner_api_parameter(self, context: Any) -> tuple[str, bytes]:
            return _FORKED_WORKER, b""

    class ForkedHandler(worker_handlers.GrpcWorkerHandler):
        def __init__(self, payload: bytes, *arguments: Any) -> None:
            super().__init__(*arguments)

        def host_from_worker(self) -> str:
            return "127.0.0.1"

        def start_worker(self) -> None:
            os.write(waiting.pop(), f"{self.control_address} {self.worker_id}".encode())

        def stop_worker(self) -> None:
            pass

    worker_handlers.WorkerHandler.register_environment(_FORKED_WORKER, bytes)(ForkedHandler)
    capabilities = environments.python_sdk_capabilities()
    return fn_runner.FnApiRunner(default_environment=ForkedEnvironment(capabilities=capabilities))


def serve_worker(pipe: int, on_failure: Callable[[str], None]) -> None:
    """Run Beam's SDK harness. The runner would report a failure only after all other work."""
    from apache_beam.runners.worker import sdk_worker

    class Reporter(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.getMessage().startswith("Error processing instruction"):
                on_failure(record.getMessage())

    logging.getLogger(sdk_worker.__name__).addHandler(Reporter(logging.ERROR))
    address, worker_id = os.read(pipe, 1024).decode().split()
    sdk_worker.SdkHarness(address, worker_id=worker_id).run()
