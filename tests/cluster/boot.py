"""Starts a worker as Beam's container does: fetch the staged packages, install them, and serve."""

import argparse
import fcntl
import os
import subprocess
import sys
import tempfile

import grpc
from apache_beam.portability.api import beam_artifact_api_pb2 as artifacts
from apache_beam.portability.api import beam_artifact_api_pb2_grpc as artifact_services
from apache_beam.portability.api import beam_provision_api_pb2 as provision
from apache_beam.portability.api import beam_provision_api_pb2_grpc as provision_services
from apache_beam.portability.api import beam_runner_api_pb2 as model

parser = argparse.ArgumentParser()
parser.add_argument("--id")
parser.add_argument("--control_endpoint")
given, _ = parser.parse_known_args()

with grpc.insecure_channel(given.control_endpoint) as channel, tempfile.TemporaryDirectory() as tmp:
    info = provision_services.ProvisionServiceStub(channel).GetProvisionInfo(
        provision.GetProvisionInfoRequest(), metadata=[("worker_id", given.id)]
    )
    retrieval = artifact_services.ArtifactRetrievalServiceStub(channel)
    for artifact in info.info.dependencies:
        name = model.ArtifactStagingToRolePayload.FromString(artifact.role_payload).staged_name
        if name.endswith(".whl"):
            with open(path := os.path.join(tmp, name), "wb") as file, open(__file__) as lock:
                for part in retrieval.GetArtifact(artifacts.GetArtifactRequest(artifact=artifact)):
                    file.write(part.data)
                file.close()
                fcntl.flock(lock, fcntl.LOCK_EX)  # the workers share one environment
                subprocess.run([sys.executable, "-m", "pip", "install", "-q", path], check=True)

os.environ.update(
    WORKER_ID=given.id, CONTROL_API_SERVICE_DESCRIPTOR=f'url: "{given.control_endpoint}"'
)
os.execv(sys.executable, [sys.executable, "-I", "-m", "apache_beam.runners.worker.sdk_worker_main"])
