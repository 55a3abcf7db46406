"""Packaging. Beam's --setup_file builds its source archive from this file."""

from pathlib import Path

from setuptools import find_packages, setup

BEAM = ">=2.74,<2.79"  # beam_pipeline/pipeline/internals.py uses private names of these series
EXTRAS = {
    "tensorflow": ["tensorflow>=2.18"],
    "gcp": [f"apache-beam[gcp]{BEAM}", "gcsfs>=2026.12"],
    "aws": ["s3fs>=2026.9"],
    "dask": [f"apache-beam[dask]{BEAM}"],
    "dicom": ["pydicom>=3.0.1"],
    "heic": ["pillow-heif>=1.1"],
    "test": [
        "hypothesis",
        "import-linter",
        "importlib_resources",  # tensorflow-datasets imports it without declaring it
        "pillow-heif>=1.1",
        "ipykernel",
        "nbclient",
        "nibabel",
        "openpyxl",
        "pandas",
        "polars",
        "psutil",
        "pydicom>=3.0.1",
        "pytest",
        "pytest-xdist",
        "tensorflow-datasets",
        "tfrecord",
    ],
    "dev": [
        *("build", "gcp-storage-emulator", "matplotlib", "moto[server]", "mypy", "ruff"),
        *("keras-hub", "keras<3.16"),  # KerasHub 0.32 cannot be imported with Keras 3.16
    ],
}

setup(
    name="img2tfrecord",
    version="0.1.0",
    description="Labelled images to sharded TFRecords with Apache Beam, and back with tf.data",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    python_requires=">=3.11,<3.15",  # Beam has no wheels for later ones
    packages=find_packages(include=["beam_pipeline", "beam_pipeline.*"]),
    package_data={"beam_pipeline": ["py.typed"]},
    # Each floor is a version that exists: .ci/run installs exactly these, and converts with them.
    install_requires=[
        f"apache-beam{BEAM}",
        "cloudpickle>=3",
        "google-crc32c>=1.5",
        "imagecodecs>=2026.3.6",  # TIFF's compressions; CCITT since this version
        "lxml>=5",  # it loads no external entities since this version
        "msgspec>=0.18.6",
        "numpy>=2",
        "opencv-python-headless>=4.10.0.84",  # the first that works with NumPy 2
        "pillow>=12.1.1",
        "protobuf>=5.26.1",
        "psutil>=5.9; sys_platform == 'win32'",
        "pyarrow>=18",
        "pycocotools>=2.0.9",  # masks must have its very pixels
        "python-calamine>=0.3",
        "pyyaml>=6",
        "rich>=13",
        "simplejpeg>=1.9",
        "tifffile>=2026.3.3",
        "wheel>=0.43",
    ],
    extras_require={**EXTRAS, "all": sorted({n for needs in EXTRAS.values() for n in needs})},
    entry_points={"console_scripts": ["img2tfrecord = beam_pipeline.cli.main:main"]},
)
