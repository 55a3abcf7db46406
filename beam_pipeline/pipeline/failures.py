"""Finds the cause of a failure in a runner's report, which wraps a worker's error in its own."""

import re
import sys

from beam_pipeline.core.errors import JobError, StorageError
from beam_pipeline.core.messages import printable
from beam_pipeline.encode.subprocess_pool import MAY_LACK_MEMORY

LOCAL_MEMORY_ADVICE = "Lower --workers."

_OURS = re.compile(r"beam_pipeline\.core\.errors\.(\w+): (.*?)(?: \[while running .*)?$", re.M)
_RAISED = re.compile(r"^(?:Caused by: )?([\w.$]+(?:Error|Exception): .+)", re.M)
_MISSING = re.compile(r"No module named \\?'?([\w.]+)")
_GRPC_DETAILS = re.compile(r'^\s*details = "(.+?)"?$', re.M)
_JAVA_OUT_OF_MEMORY = re.compile(r"OutOf(Direct)?MemoryError")
_OUT_OF_MEMORY = re.compile(r"MemoryError|Insufficient memory|[Oo]ut of memory")
# Prism's words.
_PANIC = re.compile(r"(?:panic in .*? goroutine|pipeline panicked): (.+?)(?:, stage: .*)?$", re.M)
_NO_WORKER = re.compile(r"didn't get control connection .* after (\w+)")
_LOST_WORKER = re.compile(
    r"SDK worker disconnected|goroutine: send on closed channel"  # Prism
    r"|worker lost contact with the service|SDK harness \S+ disconnected"  # Dataflow
    r"|StatusRuntimeException: CANCELLED: client cancelled"  # Beam's Java client, as on Flink
    r"|KilledWorker"  # Dask
)
_MOST_CHARACTERS = 600


def failure_from(trace: str, memory_advice: str) -> JobError:
    """Returns the error to show for a runner's report.

    `memory_advice` is a sentence that says how to give this runner's workers more memory.
    """
    if found := _OURS.findall(trace):
        kind, message = found[-1]
        if MAY_LACK_MEMORY in message:
            message += f" {memory_advice}"
        return (StorageError if kind == "StorageError" else JobError)(message)
    if _JAVA_OUT_OF_MEMORY.search(trace):
        return JobError(f"A Java process of the runner ran out of memory. {memory_advice}")
    if _OUT_OF_MEMORY.search(trace):
        return JobError(f"A worker ran out of memory. {memory_advice}")
    if missing := _MISSING.findall(trace):
        return JobError(f"A worker's Python lacks the module {missing[-1]}. Install it there.")
    if silent := _NO_WORKER.search(trace):
        return JobError(f"No worker reached the runner within {silent[1]}. {why_no_worker()}")
    if _LOST_WORKER.search(trace):
        return JobError(
            "A worker died, or was cut off from the runner. Its log may say why. "
            f"If memory ran out: {memory_advice}"
        )
    return JobError(f"The job failed: {cause_in(trace)}. --verbose shows more.")


def why_no_worker() -> str:
    """Returns advice for a worker that cannot start, and so cannot report its own error."""
    from importlib.metadata import version

    return (
        f"The workers' logs have the cause. Each needs Python 3.{sys.version_info.minor} with "
        f"Apache Beam {version('apache-beam')}, and must be able to install the job's wheel."
    )


def cause_in(trace: str) -> str:
    """Returns the most telling line of a report, of whichever runner."""
    worded = [line for line in trace.splitlines() if re.search(r"\w", line)]
    causes = _GRPC_DETAILS.findall(trace) or _RAISED.findall(trace) or _PANIC.findall(trace)
    causes = causes or worded
    return printable(causes[-1].strip().rstrip(".")[:_MOST_CHARACTERS]) if causes else "no cause"
