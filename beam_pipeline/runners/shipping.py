"""Packs this very code as a wheel for a cluster's workers, however it was installed."""

from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

from wheel.wheelfile import WheelFile

# Pinned to the launcher's versions, since another build may decode or resize differently.
WORKER_PACKAGES = (
    *("apache-beam", "cloudpickle", "google-crc32c", "imagecodecs", "msgspec", "numpy"),
    *("opencv-python-headless", "pillow", "simplejpeg", "tifffile"),
    *("lxml", "pyarrow", "pycocotools", "python-calamine", "pyyaml"),
)
# The workers get these if the launcher has them. The second line has DICOM's codecs.
EXTRA_PACKAGES = (
    *("pillow-heif", "pydicom"),
    *("pyjpegls", "pylibjpeg", "pylibjpeg-libjpeg", "pylibjpeg-openjpeg", "python-gdcm"),
)
STORE_PACKAGES = {"gs": "gcsfs", "s3": "s3fs"}


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def build_wheel(folder: Path, schemes: Iterable[str] = ()) -> Path:
    """Builds the wheel in `folder`. `schemes` are those of the stores that workers must reach."""
    stores = sorted({STORE_PACKAGES[scheme] for scheme in schemes if scheme})
    packages = [*WORKER_PACKAGES, *filter(_version, EXTRA_PACKAGES), *stores]
    needs = [f"{name}=={v}" if (v := _version(name)) else name for name in packages]
    version = _version("img2tfrecord") or "0"
    about = ["Metadata-Version: 2.1", "Name: img2tfrecord", f"Version: {version}"]
    about += [f"Requires-Dist: {need}" for need in needs]
    package = Path(__file__).parents[1]
    path = folder / f"img2tfrecord-{version}-py3-none-any.whl"
    with WheelFile(path, "w") as wheel:
        for file in sorted(package.rglob("*.py")):
            wheel.writestr(file.relative_to(package.parent).as_posix(), file.read_bytes())
        wheel.writestr(f"{wheel.dist_info_path}/METADATA", "\n".join(about) + "\n")
        wheel.writestr(
            f"{wheel.dist_info_path}/WHEEL",
            "Wheel-Version: 1.0\nGenerator: img2tfrecord\nRoot-Is-Purelib: true\n"
            "Tag: py3-none-any\n",
        )
    return path
