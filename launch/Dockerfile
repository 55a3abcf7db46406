# A worker image with every dependency installed, for Dataflow or Flink. See docs/how-to/dataflow.md.
# The job still brings its own copy of img2tfrecord, which installs without the network as long as
# the image has the launcher's library versions:
#
#   pip freeze --exclude-editable --exclude img2tfrecord > launch/constraints.txt
#   docker build -f launch/Dockerfile -t IMAGE .
#
# Python and Beam must be the launcher's too.
ARG PYTHON=3.11
ARG BEAM=2.78.0
FROM apache/beam_python${PYTHON}_sdk:${BEAM}

COPY launch/constraints.txt /tmp/constraints.txt
RUN pip install --no-cache-dir --constraint /tmp/constraints.txt \
    google-crc32c imagecodecs msgspec numpy opencv-python-headless pillow simplejpeg tifffile \
    lxml pycocotools python-calamine pyyaml gcsfs s3fs pillow-heif
