"""Runners behind Beam's job service: Flink, Prism, and any other at a --job_endpoint."""

from typing import Any

import grpc
from apache_beam.options.pipeline_options import FlinkRunnerOptions, PortableOptions

from beam_pipeline.core.errors import UsageError
from beam_pipeline.pipeline.spreading import Spreading
from beam_pipeline.runners.cluster import ClusterRunner


class JobServiceRunner(ClusterRunner):
    """Submits to a Beam job service. It also serves any runner that has no class of its own."""

    def usual_environment(self) -> str:
        return "DOCKER"

    def check_options(self) -> None:
        kind = self.options.view_as(PortableOptions).environment_type or self.usual_environment()
        self.far_workers = "workers in Docker" if kind == "DOCKER" else None
        self.hosts_workers = kind == "LOOPBACK"
        self.needs_wheel = not self.hosts_workers
        if self.detach and self.hosts_workers:
            raise UsageError(
                "--detach cannot go with LOOPBACK workers, which live in this process."
            )


class PortableRunner(JobServiceRunner):
    def check_options(self) -> None:
        super().check_options()
        if not self.options.view_as(PortableOptions).job_endpoint:
            raise UsageError("PortableRunner needs --job_endpoint.")


class PrismRunner(JobServiceRunner):
    _is_gone = False

    def usual_environment(self) -> str:
        return "LOOPBACK"

    def state(self, result: Any) -> str:
        try:
            return super().state(result)
        except grpc.RpcError as error:
            is_ours = not self.options.view_as(PortableOptions).job_endpoint
            if not (is_ours and "Connection refused" in str(error)):
                raise
        self._is_gone = True
        return "FAILED"

    def without_cause(self, state: str | None) -> str:
        return "Prism's process has ended" if self._is_gone else super().without_cause(state)


class FlinkRunner(JobServiceRunner):
    memory_advice = "Give each task manager and its Python workers more memory, or fewer slots."

    def usual_environment(self) -> str:
        is_embedded = self.options.view_as(FlinkRunnerOptions).flink_master.startswith("[")
        return "LOOPBACK" if is_embedded else "DOCKER"

    def check_options(self) -> None:
        super().check_options()
        flink = self.options.view_as(FlinkRunnerOptions)
        asked = self.options.get_all_options(retain_unknown_options=True)
        if not flink.flink_version.startswith("1.") or asked.get("use_data_stream_for_batch"):
            self.spreading = Spreading.RESHUFFLE
        uber_jar = flink.flink_submit_uber_jar
        if self.detach and not (uber_jar or self.options.view_as(PortableOptions).job_endpoint):
            raise UsageError("--detach on Flink needs --flink_submit_uber_jar or --job_endpoint.")
