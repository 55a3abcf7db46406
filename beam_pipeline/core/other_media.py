"""Names the media that no built-in decoder reads, and the recipe that converts each."""

_VIDEO = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv")
_FUNCTIONS = "docs/how-to/custom-functions.md"
_SOURCES = "docs/how-to/custom-source.md"
NUMPY = f"a NumPy array, which needs decode= (see 'NumPy and NIfTI files' in {_FUNCTIONS})"
NIFTI = f"a NIfTI volume, which needs decode= (see 'NumPy and NIfTI files' in {_FUNCTIONS})"
VIDEO = f"a video, whose frames need a source of your own (see 'Video frames' in {_SOURCES})"
WEB_ADDRESS = f"a web address, which is not fetched (see 'Web addresses' in {_FUNCTIONS})"


def medium_by_name(name: str) -> str | None:
    """Returns what a name shows its file to be, in words that follow "is", if it is no image."""
    name = name.strip().lower()
    if name.startswith(("http://", "https://")):
        return WEB_ADDRESS
    if name.endswith((".npy", ".npz")):
        return NUMPY
    if name.endswith((".nii", ".nii.gz")):
        return NIFTI
    return VIDEO if name.endswith(_VIDEO) else None


def medium_by_content(data: bytes) -> str | None:
    """Returns what `medium_by_name` does, from the start of a file."""
    if data.startswith(b"\x93NUMPY"):
        return NUMPY
    if data[344:348] == b"n+1\0" or data[4:8] == b"n+2\0":
        return NIFTI
    is_avi = data.startswith(b"RIFF") and data[8:12] == b"AVI "
    return VIDEO if is_avi or data.startswith(b"\x1aE\xdf\xa3") else None
