"""Sets bounds on input, far above real data, so that no odd file can take a worker's memory."""

MAX_PIXELS = 250_000_000  # the largest phone cameras give 200 million
MAX_IMAGE_BYTES = 512 << 20  # of an image file
MAX_SAMPLE_BYTES = 8 * MAX_PIXELS  # of all the bands of an image: 4 of 16 bits at the largest size
MAX_RECORD_BYTES = (2 << 30) - (1 << 20)  # a protobuf message ends at 2 GiB
MAX_SIDE = 65_500  # of a resized image; JPEG holds no more
MAX_IMAGE_SIDE = 1_000_000  # libpng reads and writes no more
MAX_JPEG_SAMPLES = 2**29 - 1  # of a stored JPEG; TensorFlow decodes no more
MAX_JPEG_SCANS = 500  # encoders write about 10, and each is a pass over the whole image
MAX_LINE_CHARS = 1 << 20  # of one line of a label file
MAX_CLASSES = 1_000_000
MAX_OVERLAP_PERCENT = 90  # of a tile's side; then a pixel is in 100 tiles
MAX_TILES_OF_AN_IMAGE = 50_000
MAX_TILES = 50_000_000  # of one job
MAX_MARGIN_PERCENT = 1000
MAX_OUTLINE = 10_000_000  # pixels around one polygon
MAX_ANNOTATION_BYTES = 16 << 20  # of an XML, a YAML or a YOLO file
MAX_LABELME_BYTES = 256 << 20  # it may hold its image

# The CPU time and the memory that converting one image may take. Each has a fixed part, and a part
# that grows with the size of the file and of its decoded samples.
DECODE_SECONDS = 20
DECODE_SECONDS_PER_MB = 0.5
DECODE_BYTES = 1 << 30
DECODE_BYTES_PER_BYTE = 16
