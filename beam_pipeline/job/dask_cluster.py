"""Dask takes none of Beam's staged packages, so we install ours on its scheduler and workers."""

from pathlib import Path
from typing import Any

from beam_pipeline.core.errors import UsageError

_CONNECTION = ("address", "scheduler_file", "timeout")


def _dask_options(options: Any) -> Any:
    from apache_beam.runners.dask.dask_runner import DaskOptions  # needs the `dask` extra

    return options.view_as(DaskOptions)


def check_options(options: Any) -> None:
    dask = _dask_options(options)
    if not (dask.address or dask.scheduler_file):
        raise UsageError(
            "DaskRunner needs --dask_client_address or --dask_scheduler_file. "
            "launch/dask.sh starts a cluster on this machine."
        )
    if not dask.npartitions:
        dask.partition_size = 1  # Dask holds a partition's records in memory


def install(wheel: Path, options: Any) -> None:
    """Also on workers that join later, or that are started again after dying."""
    from distributed import Client
    from distributed.diagnostics.plugin import InstallPlugin

    name, content = wheel.name, wheel.read_bytes()

    def install_here() -> None:  # nested, so that it travels by value and not by its name
        import fcntl
        import hashlib
        import importlib
        import pathlib
        import subprocess
        import sys
        import tempfile

        digest = hashlib.sha256(content).hexdigest()
        with open(pathlib.Path(sys.prefix, ".img2tfrecord-wheel"), "a+") as record:
            fcntl.flock(record, fcntl.LOCK_EX)  # processes may share an environment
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

    dask = _dask_options(options)
    with Client(**{key: getattr(dask, key) for key in _CONNECTION if getattr(dask, key)}) as client:
        client.register_plugin(InstallPlugin(install_here, restart_workers=False), "img2tfrecord")


def keep_running(result: Any) -> None:
    """Dask cancels a client's work when the client leaves, unless told otherwise."""
    from distributed import fire_and_forget

    fire_and_forget(result.futures)
    result.client.scheduler_info()  # a round trip, by which the scheduler has the job
