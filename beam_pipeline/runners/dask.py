"""Dask takes none of Beam's staged packages, so we install ours on its scheduler and workers."""

import importlib
from pathlib import Path
from typing import Any

from beam_pipeline.core.errors import UsageError
from beam_pipeline.pipeline.graph import Task
from beam_pipeline.pipeline.spreading import Spreading
from beam_pipeline.runners.cluster import ClusterRunner

_MODULE = "apache_beam.runners.dask.dask_runner"  # it needs the `dask` extra
_CONNECTION = ("address", "scheduler_file", "timeout")
_ENDS = {"error": "FAILED", "cancelled": "CANCELLED"}


class DaskRunner(ClusterRunner):
    extra = "dask"
    spreading = Spreading.CREATE
    has_own_options = False
    plans_from_stores = False  # it would read a list's parts one by one
    needs_wheel = False
    memory_advice = (
        "Give each Dask worker more memory, or convert to more and smaller shards, since a worker "
        "holds a whole shard."
    )

    @classmethod
    def load(cls, runner: Any) -> str:
        """Imports Beam's DaskRunner, which also defines its options."""
        importlib.import_module("distributed")
        importlib.import_module(_MODULE)
        return f"{_MODULE}.DaskRunner"

    def _dask_options(self) -> Any:
        return self.options.view_as(importlib.import_module(_MODULE).DaskOptions)

    def check_options(self) -> None:
        dask = self._dask_options()
        if not (dask.address or dask.scheduler_file):
            raise UsageError(
                "DaskRunner needs --dask_client_address or --dask_scheduler_file. "
                "launch/dask.sh starts a cluster on this machine."
            )
        if not dask.npartitions:
            dask.partition_size = 1  # Dask holds a partition's records in memory

    def submit(self, task: Task, wheel: Path) -> Any:
        from distributed import fire_and_forget

        _install(wheel, self._dask_options())
        result = super().submit(task, wheel)
        fire_and_forget(result.futures)  # or Dask cancels the work when its client leaves
        result.client.scheduler_info()  # a round trip, by which the scheduler has the job
        return result

    def describe(self, result: Any) -> str:
        return f"to Dask: {result.client.dashboard_link}"

    def state(self, result: Any) -> str:
        from distributed import futures_of

        result.client.sync(result.client.scheduler.identity)  # without it, futures look cancelled
        found = {future.status for future in futures_of(result.futures)}
        if ended := next((state for state in _ENDS if state in found), None):
            return _ENDS[ended]
        return "DONE" if found == {"finished"} else "RUNNING"

    def cancel(self, result: Any) -> None:
        result.client.cancel(result.futures, force=True)


def _install(wheel: Path, dask: Any) -> None:
    """Installs the wheel on the cluster, and on workers that join it or restart later."""
    from distributed import Client
    from distributed.diagnostics.plugin import InstallPlugin

    name, content = wheel.name, wheel.read_bytes()

    def install_here() -> None:  # nested, so that it travels by value and not by its name
        import hashlib
        import importlib
        import pathlib
        import subprocess
        import sys
        import tempfile

        import locket  # which Dask brings

        digest = hashlib.sha256(content).hexdigest()
        installed = pathlib.Path(sys.prefix, ".img2tfrecord-wheel")
        # Several processes may share an environment.
        with locket.lock_file(f"{installed}.lock"), open(installed, "a+") as record:
            record.seek(0)
            if record.read() != digest:
                with tempfile.TemporaryDirectory() as folder:
                    (path := pathlib.Path(folder, name)).write_bytes(content)
                    pip = [sys.executable, "-m", "pip", "install", "--quiet", str(path)]
                    subprocess.run([*pip, "--force-reinstall", "--no-deps"], check=True)
                    subprocess.run(pip, check=True)
                record.truncate(0)
                record.write(digest)
        if getattr(sys.modules.get("beam_pipeline"), "wheel_digest", None) != digest:
            for module in [m for m in sys.modules if m.partition(".")[0] == "beam_pipeline"]:
                del sys.modules[module]
            importlib.invalidate_caches()
            vars(importlib.import_module("beam_pipeline"))["wheel_digest"] = digest

    with Client(**{key: getattr(dask, key) for key in _CONNECTION if getattr(dask, key)}) as client:
        client.register_plugin(InstallPlugin(install_here, restart_workers=False), "img2tfrecord")
