"""A job service that hands each graph to BatchRunner.

    python job_service.py PORT FOLDER CLASSPATH HEAP

Each job leaves BatchRunner's report of its stages in FOLDER, as stages-*.tsv.
"""

import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from apache_beam.runners.portability.local_job_service import BeamJob, LocalJobServicer
from apache_beam.runners.runner import PipelineResult, PipelineState

from beam_pipeline.pipeline.internals import listen_on_loopback_only

port, folder, classpath, heap = sys.argv[1:]
STUCK_SECONDS = 300


class JavaJob(BeamJob):
    def _invoke_runner(self):
        slots = self.pipeline_options().get_all_options()["parallelism"]
        with tempfile.TemporaryDirectory(dir=folder) as partitions:
            (graph := Path(partitions, "graph.pb")).write_bytes(
                self._pipeline_proto.SerializeToString()
            )
            java = ["java", f"-Xmx{heap}", "-XX:+ExitOnOutOfMemoryError", "-cp", classpath]
            done = subprocess.run(
                [*java, "BatchRunner", graph, str(int(slots)), partitions],
                capture_output=True,
                text=True,
                timeout=STUCK_SECONDS,
            )
        if done.returncode:
            raise RuntimeError(done.stdout + done.stderr)
        Path(folder, f"stages-{time.time_ns()}.tsv").write_text(done.stdout)
        return Finished(PipelineState.DONE)


class Finished(PipelineResult):
    def wait_until_finish(self, duration=None):
        return self.state


listen_on_loopback_only()
socket.getfqdn = lambda *_: "localhost"
LocalJobServicer(folder, JavaJob).start_grpc_server(int(port))
threading.Event().wait()
