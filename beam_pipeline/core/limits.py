"""Bounds on input, far above real data. They stop one odd file from taking a worker's memory."""

MAX_PIXELS = 250_000_000  # the largest phone cameras give 200 million
MAX_IMAGE_BYTES = 512 << 20
MAX_SAMPLE_BYTES = 8 * MAX_PIXELS  # of all the bands of a picture: 4 of 16 bits at the largest size
MAX_RECORD_BYTES = (2 << 30) - (1 << 20)  # a protobuf message ends at 2 GiB
MAX_SIDE = 65_500  # of a resized picture; JPEG holds no more
MAX_LINE_CHARS = 1 << 20
MAX_CLASSES = 1_000_000
