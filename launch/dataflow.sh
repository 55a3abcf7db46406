#!/usr/bin/env bash
# Converts on Google Cloud Dataflow. See docs/how-to/dataflow.md.
#
#   launch/dataflow.sh SOURCE gs://BUCKET/OUTPUT --project P --region R \
#     --temp_location gs://BUCKET/tmp [options]
set -euo pipefail
source "$(dirname "$0")/environment.sh"

use_environment "$(extras_for gcp "$@")"
exec img2tfrecord convert "$@" --runner DataflowRunner
