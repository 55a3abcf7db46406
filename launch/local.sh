#!/usr/bin/env bash
# Sets up its own environment. Then runs the demo, or with arguments `img2tfrecord convert`.
set -euo pipefail
source "$(dirname "$0")/environment.sh"

if [ $# -eq 0 ]; then
  use_environment tensorflow
  exec img2tfrecord demo
fi
use_environment "$(extras_for "" "$@")"
exec img2tfrecord convert "$@"
