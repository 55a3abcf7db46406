"""Google Cloud Dataflow."""

import threading
import time
from typing import Any

from apache_beam.options.pipeline_options import GoogleCloudOptions

from beam_pipeline.core.errors import UsageError
from beam_pipeline.pipeline import internals
from beam_pipeline.pipeline.failures import cause_in
from beam_pipeline.runners.cluster import ClusterRunner

_ERROR_DELAY_SECONDS = 50  # a job's error messages may come this long after it has failed


class DataflowRunner(ClusterRunner):
    extra = "gcp"
    far_workers = "Dataflow's workers"
    memory_advice = (
        "Choose a --worker_machine_type with more memory for each core, such as n2-highmem-4."
    )

    def check_options(self) -> None:
        cloud = self.options.view_as(GoogleCloudOptions)
        for name in ("project", "region", "temp_location"):
            if not getattr(cloud, name):
                raise UsageError(f"Dataflow needs --{name}.")
        if not cloud.temp_location.startswith("gs://"):
            raise UsageError("Dataflow needs a gs:// URL for --temp_location.")

    def errors(self, result: Any) -> str:
        """Returns the job's error messages, with those that only sum up the others first."""
        texts: list[str] = []

        def fetch() -> None:
            deadline = time.monotonic() + _ERROR_DELAY_SECONDS
            try:
                while not texts and time.monotonic() < deadline:
                    time.sleep(1)
                    texts.extend(internals.dataflow_errors(result))
            except Exception as error:
                texts.append(f"its messages cannot be fetched ({cause_in(str(error))})")

        fetcher = threading.Thread(target=fetch, daemon=True)
        fetcher.start()
        fetcher.join(_ERROR_DELAY_SECONDS + 10)  # Beam would retry a failed request for hours
        return "\n".join(sorted(texts, key=lambda text: not text.startswith("Workflow failed")))

    def without_cause(self, state: str | None) -> str:
        return f"{super().without_cause(state)}; see its page in Google Cloud's console"

    def describe(self, result: Any) -> str:
        job_id, cloud = internals.job_id(result), self.options.view_as(GoogleCloudOptions)
        jobs = "https://console.cloud.google.com/dataflow/jobs"
        return f"job {job_id}: {jobs}/{cloud.region}/{job_id}?project={cloud.project}"
