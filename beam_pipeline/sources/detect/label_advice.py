"""Says what a user can do about label files that a folder's format does not read."""

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import captured_log
from beam_pipeline.core.system import shell
from beam_pipeline.fields.rows import SourceInfo
from beam_pipeline.sources.detect.choose_format import choose_format
from beam_pipeline.sources.detect.file_tree import LISTS
from beam_pipeline.sources.detect.probe import Context, Probe
from beam_pipeline.sources.format import load_format
from beam_pipeline.sources.options import LabelOptions
from beam_pipeline.storage import paths

WRITE_A_TABLE = "Write the labels to a CSV, or boxes to COCO JSON, and give that file as SOURCE."
# For annotation files, one for each image, that no format has taken.
ADVICE_FOR_SIDECARS = f"Such files, in this place, are not supported. {WRITE_A_TABLE}"


def as_argument(path: str) -> str:
    """Returns a path as a user would type it in a command, always in quotes."""
    return shell.in_quotes(paths.shown(path))


def advice_for_file(path: str) -> str:
    """Returns the advice to give a label file as SOURCE, or says that it cannot be read."""
    give = f"Give {as_argument(path)} as SOURCE"
    try:
        info = _info_on_trial(path)
    except UsageError as error:
        if path.lower().endswith((*LISTS, ".parquet")):  # an option usually fixes these
            return f"{give}, with regard to this: {error}"
        return f"That file's format is not supported. {WRITE_A_TABLE}"
    if info.label_type == "number" and len(info.names) > 1:
        return f"{give}, if that is the one. If one column is the class, add --label-column."
    return f"{give}, if that is the one."


def _info_on_trial(path: str) -> SourceInfo:
    """Opens a file as if it were SOURCE, without options. Raises UsageError."""
    probe = Probe(path, LabelOptions(), Context(given=path))
    with captured_log():
        return load_format(choose_format(probe).module).open_source(probe).info()
