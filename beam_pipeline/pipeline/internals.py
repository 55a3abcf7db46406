"""Every private name of Beam that we use. setup.py bounds Beam's version for this module's sake."""

import argparse
import logging
import os
import sys
import threading
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

_LOCAL_WORKER = "img2tfrecord:env:local:v1"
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
    """Imports Beam without its connectors, in half the time. Only for a process of our own."""
    hidden = [name for name in _UNUSED_MODULES if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    import apache_beam.runners.portability.fn_api_runner.fn_runner

    for name in hidden:  # our own storage layer may need them
        del sys.modules[name]
    # Beam inspects every method of every DoFn for state and timers, 200 times. Ours have none.
    apache_beam.transforms.userstate.get_dofn_specs = lambda dofn: (set(), set())


def unknown_flags(flags: Sequence[str]) -> tuple[list[str], list[str]]:
    """Returns the flags that Beam does not know, and all that it does. Raises ArgumentError."""
    from apache_beam.options.pipeline_options import PipelineOptions, _BeamArgumentParser

    parser = _BeamArgumentParser(allow_abbrev=False, exit_on_error=False, add_help=False)
    parser.conflict_handler = parser._optionals.conflict_handler = "resolve"
    for options in PipelineOptions.__subclasses__():
        options._add_argparse_args(parser)
    return argparse.ArgumentParser.parse_known_args(parser, flags)[1], [
        *parser._option_string_actions
    ]


def _flink_job(result: Any) -> Any:
    """Returns the job behind a result, if it was sent to Flink's REST port in an uber jar."""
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
    import urllib.request

    # Beam's own cancel posts to a path that Flink does not have.
    url = f"{flink._master_url}/v1/jobs/{flink._flink_job_id}?mode=cancel"
    urllib.request.urlopen(urllib.request.Request(url, method="PATCH"), timeout=10).close()
    flink.delete_jar()


def errors_of(result: Any) -> str:
    """Returns what the runner says of a job that has failed.

    For a job service, Beam's `wait_until_finish` would print its own threads' tracebacks, keep
    only the last message, and look for Flink's under a key that Flink 2 lacks.
    """
    texts = []
    try:
        if flink := _flink_job(result):
            reply = flink.get(f"v1/jobs/{flink._flink_job_id}/exceptions", timeout=30)
            history = reply.get("exceptionHistory", {}).get("entries", [])  # the newest first
            texts += [entry["stacktrace"] for entry in history[:1]] or [reply["root-exception"]]
        elif hasattr(result, "_message_stream"):
            reader = threading.Thread(target=_read_errors, args=(result, texts), daemon=True)
            reader.start()
            reader.join(10)  # a stream need not end with its job
        else:
            result.wait_until_finish()
    except Exception:
        texts.append(traceback.format_exc())
    return "\n".join(texts)


def dataflow_errors(result: Any) -> list[str]:
    """Returns the error messages that a Dataflow job has so far, the oldest first.

    Beam's `wait_until_finish` fetches none once it knows that the job has ended.
    """
    texts, page = [], None
    while True:
        messages, page = result._runner.dataflow_client.list_messages(
            result.job_id(), page_token=page, minimum_importance="JOB_MESSAGE_ERROR"
        )
        # The attribute has its name from the client library, which Beam has changed since 2.74.
        texts += [
            getattr(one, "message_text", None) or getattr(one, "messageText", "")
            for one in messages
        ]
        if not page:
            return texts


def _read_errors(result: Any, texts: list[str]) -> None:
    with suppress(Exception):
        for reply in result._message_stream:
            if (message := reply.message_response).importance == message.JOB_MESSAGE_ERROR:
                texts.append(message.message_text)


def release(result: Any) -> None:
    """Ends the workers and services that Beam started in this process for a job."""
    with suppress(Exception):
        result._cleanup()


def skip_google_credentials() -> None:
    """Keeps Beam from looking for credentials, as it does for half a minute despite --no_auth."""
    from apache_beam.internal.gcp import auth

    auth._Credentials._credentials_init = True


@cache
def listen_on_loopback_only() -> None:
    """Binds the gRPC ports of Beam's local runner and worker pool to loopback alone."""
    from grpc import _server

    add_port = _server._Server.add_insecure_port

    def add_loopback_port(server: Any, address: str) -> int:
        return add_port(server, address.replace("[::]:", "127.0.0.1:"))

    _server._Server.add_insecure_port = add_loopback_port


def stop_timed_flushes() -> None:
    """Switches off the timer from which Beam's local runner flushes its streams, without a lock.

    What is written during such a flush is lost or garbled. A full or closed stream still flushes.
    """
    from apache_beam.runners.portability.fn_api_runner import worker_handlers

    worker_handlers.DATA_BUFFER_TIME_LIMIT_MS = 0


def local_runner(worker_pipes: Sequence[int]) -> Any:
    """Returns Beam's FnApiRunner. It sends each pipe a line with `serve_worker`'s arguments."""
    from apache_beam.runners.portability.fn_api_runner import fn_runner, worker_handlers
    from apache_beam.transforms import environments

    if not worker_pipes:
        return fn_runner.FnApiRunner()
    listen_on_loopback_only()
    stop_timed_flushes()
    waiting = list(worker_pipes)

    class LocalEnvironment(environments.Environment):
        def to_runner_api_parameter(self, context: Any) -> tuple[str, bytes]:
            return _LOCAL_WORKER, b""

    class LocalHandler(worker_handlers.GrpcWorkerHandler):
        def __init__(self, payload: bytes, *arguments: Any) -> None:
            super().__init__(*arguments)

        def host_from_worker(self) -> str:
            return "127.0.0.1"

        def start_worker(self) -> None:
            os.write(waiting.pop(), f"{self.control_address} {self.worker_id}\n".encode())

        def stop_worker(self) -> None:
            pass

    worker_handlers.WorkerHandler.register_environment(_LOCAL_WORKER, bytes)(LocalHandler)
    capabilities = environments.python_sdk_capabilities()
    return fn_runner.FnApiRunner(default_environment=LocalEnvironment(capabilities=capabilities))


def report_worker_failures(on_failure: Callable[[str], None]) -> None:
    """Has a failed bundle reported at once. The runner would tell only after all other work."""
    from apache_beam.runners.worker import sdk_worker

    class Reporter(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.getMessage().startswith("Error processing instruction"):
                on_failure(record.getMessage())

    logging.getLogger(sdk_worker.__name__).addHandler(Reporter(logging.ERROR))


def serve_worker(address: str, worker_id: str) -> None:
    """Runs Beam's SDK harness until the runner at `address` has finished its job."""
    from apache_beam.runners.worker import sdk_worker

    sdk_worker.SdkHarness(address, worker_id=worker_id).run()
