#!/usr/bin/env bash
# Makes an environment for each library that the benchmark compares us with, since none of them
# belongs in ours. They go in ${IMG2TFRECORD_CACHE:-.cache}/peers. It needs micromamba.
set -euo pipefail
source "$(dirname "$0")/../launch/environment.sh"
peers=${IMG2TFRECORD_CACHE:-$root/.cache}/peers

# Every way decodes and resizes with the same libraries, or their pixels could differ from ours.
pixels=(numpy==2.4.6 opencv-python-headless==5.1.0.95)
pillow=pillow==13.0.0

# `environment NAME "CONDA PACKAGES" PIP PACKAGES...` makes one, unless it has these pins already.
# .pins is written last, so the benchmark takes an environment without it for absent.
environment() {
  local folder=$peers/$1 pins=${*:2} conda python
  read -ra conda <<<"$2"
  [ "$(cat "$folder/.pins" 2>/dev/null)" != "$pins" ] || return 0
  echo "Making $folder." >&2
  rm -rf "$folder"
  if [ -n "$2" ]; then
    micromamba create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge \
      pip "${conda[@]}"
  else
    python=$(find_python)
    "$python" -m venv "$folder"
  fi
  "$folder/bin/python" -m pip install --quiet --disable-pip-version-check \
    --root-user-action ignore "${@:3}"
  echo "$pins" >"$folder/.pins"
}

mkdir -p "$peers"
peers=$(cd "$peers" && pwd)

# Ray Data takes its Example from TensorFlow, and its checksums from crc32c.
environment ray "" "ray[data]==2.61.0" tensorflow==2.22.1 crc32c==2.9.post0 pyarrow==25.0.1 \
  "${pixels[@]}"

# WebDataset imports PyTorch where it finds it, which writing does not need.
environment webdataset "" webdataset==1.0.2 "${pixels[@]}"

environment sahi "" sahi==0.12.8 numpy==2.4.6 opencv-python==5.1.0.95 "$pillow"
environment cleanvision "" cleanvision==0.3.7 numpy==2.4.6 "$pillow"

# For litdata, and for the DataLoaders with our reader. PyPI's PyTorch would bring gigabytes of CUDA.
command -v micromamba >/dev/null || [ -f "$peers/torch/.pins" ] || {
  echo "error: PyTorch's environment needs micromamba. Install it, and run this again." >&2
  exit 1
}
environment torch "python=3.11 numpy=2.4.6 pytorch-cpu=2.13.0 torchvision=0.28.0" \
  litdata==0.2.78 webdataset==1.0.2 "${pixels[@]}" "$pillow" \
  google-crc32c==1.9.1 msgspec==0.23.0 protobuf==6.33.6 simplejpeg==1.9.0
