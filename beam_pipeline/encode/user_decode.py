"""Runs the caller's `decode`, whose result then stands in for a row's file."""

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.user_functions import UserFunction
from beam_pipeline.encode.fetch import FetchedRow
from beam_pipeline.fields.batches import once
from beam_pipeline.fields.media import MediaFile
from beam_pipeline.images.array_file import array_as_file, as_image_array
from beam_pipeline.images.formats import image_format
from beam_pipeline.storage import paths


def with_user_decoding(fetched: FetchedRow, decode: UserFunction | None) -> FetchedRow:
    """Returns the row with the files that `decode` gives. Raises Rejected.

    It gets every main image, and those other files of a row that are in no known image format.
    """
    if decode is None or fetched.rejection:
        return fetched
    return fetched._replace(files=once(fetched.shared, "decoded", _decoded_files, fetched, decode))


def _decoded_files(fetched: FetchedRow, decode: UserFunction) -> list[MediaFile]:
    image, *others = fetched.files
    files = [_decoded(image, fetched.row.filename, decode)]
    for file in others:
        is_unknown = file.path and not image_format(file.data)
        files.append(_decoded(file, paths.basename(file.path), decode) if is_unknown else file)
    return files


def _decoded(file: MediaFile, filename: str, decode: UserFunction) -> MediaFile:
    result = decode(file.data, filename)
    if isinstance(result, bytes | bytearray | memoryview):
        return file._replace(data=bytes(result))
    try:
        return file._replace(data=array_as_file(as_image_array(result)))
    except Rejected as fault:
        raise Rejected(f"the result of decode is {fault}") from None
