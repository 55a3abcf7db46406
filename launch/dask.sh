#!/usr/bin/env bash
# Converts on Dask. See docs/how-to/dask.md.
#
#   launch/dask.sh SOURCE OUTPUT --dask_client_address HOST:PORT [options]   on that cluster
#   launch/dask.sh SOURCE OUTPUT [options]      on one that lasts for this job, on loopback
#
# DASK_WORKERS is the number of local worker processes (default: one for each core).
set -euo pipefail
source "$(dirname "$0")/environment.sh"

use_environment "$(extras_for dask "$@")"
if [[ $* == *--dask_client_address* || $* == *--dask_scheduler_file* ]]; then
  exec img2tfrecord convert "$@" --runner DaskRunner
fi
refuse_detach "$@"

workers=${IMG2TFRECORD_CACHE:-$root/.cache}/dask-workers
worker_environment "$workers" apache-beam dask distributed numpy
start_services
port=$(free_port)
serve scheduler "$workers/bin/dask" scheduler --host 127.0.0.1 --port "$port" \
  --dashboard-address 127.0.0.1:0 --no-dashboard
wait_for_port "$port"
serve workers "$workers/bin/dask" worker "127.0.0.1:$port" --host 127.0.0.1 \
  --nworkers "${DASK_WORKERS:-$(getconf _NPROCESSORS_ONLN)}" --nthreads 1 --memory-limit 0 \
  --dashboard-address 127.0.0.1:0 --no-dashboard --local-directory "$scratch"
img2tfrecord convert "$@" --runner DaskRunner --dask_client_address "127.0.0.1:$port"
