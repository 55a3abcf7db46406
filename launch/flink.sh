#!/usr/bin/env bash
# Converts on Flink. Needs Java 11 or 17. See docs/how-to/flink.md, which says what has been run.
#
#   launch/flink.sh SOURCE OUTPUT --flink_master HOST:PORT [options]    on that cluster
#   launch/flink.sh SOURCE OUTPUT [options]     on one that lasts for this job, on loopback
#
# FLINK_SLOTS is the local cluster's parallelism (default: one for each core).
# FLINK_JOB_SERVER_JAR is Beam's job server, if you have it; else Maven or Beam fetches it.
set -euo pipefail
source "$(dirname "$0")/environment.sh"

use_environment "$(extras_for "" "$@")"
flink=${FLINK_VERSION:-1.20.3}
series=${flink%.*}
cache=${IMG2TFRECORD_CACHE:-$root/.cache}
# In an uber jar the job goes to Flink's REST port, and no job server listens on this machine.
common=(--runner FlinkRunner --flink_version "$series" --flink_submit_uber_jar)

jar=${FLINK_JOB_SERVER_JAR:-}
if [[ -z $jar && $* != *--flink_job_server_jar* ]] && command -v mvn >/dev/null; then
  beam=$(python -c 'import importlib.metadata as m; print(m.version("apache-beam"))')
  artifact=beam-runners-flink-$series-job-server
  jar=$cache/$artifact-$beam.jar
  if [ ! -f "$jar" ] && ! mvn --quiet --batch-mode dependency:copy -DoutputDirectory="$cache" \
    -Dartifact="org.apache.beam:$artifact:$beam" >&2; then
    echo "error: Maven cannot fetch org.apache.beam:$artifact:$beam." \
      "Name a copy in FLINK_JOB_SERVER_JAR." >&2
    exit 1
  fi
fi
[ -z "$jar" ] || common+=(--flink_job_server_jar "$jar")

if [[ $* == *--flink_master* ]]; then
  exec img2tfrecord convert "${@:1:2}" "${common[@]}" "${@:3}"
fi
refuse_detach "$@"

# Flink's Python packages hold its distribution. They pin another Beam, so they are kept apart.
home=$cache/flink-$flink/pyflink
if [ ! -f "$home/.complete" ]; then
  for package in apache-flink apache-flink-libraries; do
    python -m pip install --quiet --no-deps --no-compile --upgrade \
      --target "$cache/flink-$flink/$package" "$package==$flink" >&2
    mkdir -p "$home"
    cp -R "$cache/flink-$flink/$package/pyflink/." "$home"
  done
  chmod +x "$home"/bin/*.sh
  touch "$home/.complete"
fi

start_services
slots=${FLINK_SLOTS:-$(getconf _NPROCESSORS_ONLN)}
rest=$(free_port)
pool=$(free_port)
mkdir "$scratch/conf"
cp "$home"/conf/log4j* "$scratch/conf"
cat >"$scratch/conf/config.yaml" <<CONFIG
jobmanager.rpc.address: 127.0.0.1
jobmanager.rpc.port: $(free_port)
jobmanager.bind-host: 127.0.0.1
jobmanager.memory.process.size: 1600m
taskmanager.host: 127.0.0.1
taskmanager.bind-host: 127.0.0.1
taskmanager.memory.process.size: $((1536 + 256 * slots))m
taskmanager.numberOfTaskSlots: $slots
rest.address: 127.0.0.1
rest.bind-address: 127.0.0.1
rest.port: $rest
rest.server.max-content-length: 1073741824
restart-strategy.type: fixed-delay
restart-strategy.fixed-delay.attempts: 3
io.tmp.dirs: $scratch
env.pid.dir: $scratch
env.java.opts.all: $(printf -- '--add-opens=java.base/%s=ALL-UNNAMED ' java.lang java.net java.io \
  java.nio sun.nio.ch java.lang.reflect java.text java.time java.util java.util.concurrent \
  java.util.concurrent.atomic java.util.concurrent.locks)
CONFIG
export FLINK_CONF_DIR=$scratch/conf FLINK_LOG_DIR=$scratch
serve jobmanager "$home/bin/jobmanager.sh" start-foreground
wait_for_port "$rest"
serve taskmanager "$home/bin/taskmanager.sh" start-foreground
serve pool python "$root/launch/worker_pool.py" "$pool"
wait_for_port "$pool"
img2tfrecord convert "${@:1:2}" "${common[@]}" --flink_master "127.0.0.1:$rest" \
  --parallelism "$slots" --sdk_worker_parallelism "$slots" --environment_type EXTERNAL \
  --environment_config "127.0.0.1:$pool" "${@:3}"
