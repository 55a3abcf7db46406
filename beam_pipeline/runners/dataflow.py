"""Google Cloud Dataflow."""

from typing import Any

from apache_beam.options.pipeline_options import GoogleCloudOptions

from beam_pipeline.core.errors import UsageError
from beam_pipeline.pipeline import internals
from beam_pipeline.runners.cluster import ClusterRunner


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
        return internals.errors_of_dataflow(result)

    def without_cause(self, state: str | None) -> str:
        return f"{super().without_cause(state)}; see its page in Google Cloud's console"

    def describe(self, result: Any) -> str:
        job_id, cloud = internals.job_id(result), self.options.view_as(GoogleCloudOptions)
        jobs = "https://console.cloud.google.com/dataflow/jobs"
        return f"job {job_id}: {jobs}/{cloud.region}/{job_id}?project={cloud.project}"
