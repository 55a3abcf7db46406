"""Turn a label file, a folder or an archive of images into sharded TFRecords."""

import argparse
import re
import textwrap
from contextlib import closing
from typing import Any, NamedTuple

from beam_pipeline.core.memory import without_collector
from beam_pipeline.fields.layouts import LAYOUTS
from beam_pipeline.plan.config import config_from_options
from beam_pipeline.sources.options import ANNOTATIONS, FORMATS


class _Option(NamedTuple):
    """One of the command's options, which sets the field of the same name in a Config."""

    usage: str  # the flag, and the placeholder of its value unless it is a switch
    help: str
    settings: dict[str, Any] | None = None  # further arguments for `add_argument`


def _split_names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _one_of(choices: Any) -> str:
    return ", ".join(choices)


_INTEGER: dict[str, Any] = {"type": int}
_NAME_LIST: dict[str, Any] = {"type": _split_names}

_EXAMPLES = """\
examples:
  img2tfrecord convert pets out --split train=80%,test=20%
  img2tfrecord convert labels.csv out --images photos --height 224 --width 224
  img2tfrecord convert coco out --only-classes person,car
  img2tfrecord convert pets out --sync"""
_COMMON_FLAGS = (
    *("--images", "--label-column", "--height", "--width", "--resize", "--split"),
    *("--append", "--sync", "--overwrite", "--dry-run"),
)

# The options, under the titles of their groups in --help.
_OPTIONS: dict[str, list[_Option]] = {
    "labels": [
        _Option(
            "--images DIR",
            "a folder, zip or tar of the images; may be repeated (default: near the label file)",
            {"action": "append"},
        ),
        _Option("--format NAME", f"{_one_of(FORMATS)} (default: detected from the content)"),
        _Option(
            "--attributes A,B",
            "columns to store, by name or number from 1 (default: all)",
            _NAME_LIST,
        ),
        _Option("--image-column NAME", "a table's column of file names"),
        _Option("--label-column NAME", "a table's column of labels"),
        _Option(
            "--label-type NAME",
            "class, attributes, tags, number, none (default: inferred from the values)",
        ),
        _Option("--split-column NAME", "a table's column of splits, or none"),
        _Option("--header-line N", "the line of a table's header; 0 for none", _INTEGER),
        _Option("--decimal MARK", "point or comma: how a table writes numbers"),
        _Option("--classes a,b,c", "class names in label order (default: sorted)", _NAME_LIST),
        _Option("--classes-from DATASET", "number the classes as that output folder does"),
        _Option("--text-encoding NAME", "the label file's encoding, such as cp1252"),
        _Option("--identity FILE", "join a list of `name number` rows"),
        _Option("--landmarks FILE", "join a list of `name x y x y ...` rows"),
        _Option("--boxes FILE", "join a list of `name x y width height` rows"),
    ],
    "which rows and classes": [
        _Option(
            "--rename-classes OLD=NEW,...",
            "rename classes, and merge those that get one name",
            _NAME_LIST,
        ),
        _Option(
            "--only-classes a,b",
            "keep these, numbered in this order; drop other rows, boxes and mask classes",
            _NAME_LIST,
        ),
        _Option(
            "--where CONDITION",
            "keep rows by a column, such as 'age>=18', with = != < <= > >=; may be repeated",
            {"action": "append"},
        ),
        _Option("--exclude FILE", "leave out the file names that it lists, one a line"),
        _Option(
            "--keep-empty", "keep the images and tiles that --only-classes or --tile leave no box"
        ),
    ],
    "tiles and crops": [
        _Option("--tile N|HxW", "a record for each tile of an image"),
        _Option("--overlap N", "the pixels that neighbouring tiles share (default: 0)", _INTEGER),
        _Option("--min-visible P%", "the share of a box that a tile must hold (default: 25%%)"),
        _Option("--crop-boxes", "a record for each box, whose class is its label"),
        _Option("--margin P%", "of a box's size, added on each side of its crop (default: 0%%)"),
    ],
    "masks, keypoints, captions and further columns": [
        _Option(
            "--annotations KINDS",
            f"which of {_one_of(ANNOTATIONS)} to take from a source that has several",
            _NAME_LIST,
        ),
        _Option(
            "--masks DIR",
            "a mask of class numbers for each image, paired by name; or DIR/*_ids.png",
        ),
        _Option("--mask-column NAME", "a table's column of mask files"),
        _Option("--rle ORDER", "columns, rows or relative: the order of run-length masks"),
        _Option("--mask-values SPEC", "such as 0=road,#ff0000=car,255=ignore; or keep"),
        _Option(
            "--keep-columns A,B",
            "further columns to store, or all; A=NEW renames one, and A:float types it",
            _NAME_LIST,
        ),
    ],
    "images": [
        _Option(
            "--pair NAME=DIR|COLUMN",
            "a further image for each row, by name from DIR or DIR/*_x4.png; may be repeated",
            {"action": "append"},
        ),
        _Option("--height H", "output height, with --width (default: unchanged)", _INTEGER),
        _Option("--width W", "output width", _INTEGER),
        _Option("--resize MODE", "stretch (default), crop, pad, or fit within H×W"),
        _Option("--interpolation NAME", "auto (default), linear, area, cubic, nearest"),
        _Option("--color NAME", "rgb (default), gray, or bgr for raw pixels"),
        _Option(
            "--encoding NAME", "raw, jpeg, png, or auto (default): the file's bytes if they fit"
        ),
        _Option("--quality N", "of a JPEG that is encoded anew (default: 95)", _INTEGER),
        _Option("--bits N", "8 (default), 16, or 32 for float values as they are", _INTEGER),
        _Option("--bands all|4,3,2", "the bands to store, from 1, without blending any as alpha"),
        _Option(
            "--value-range LOW,HIGH",
            "the values of a high-bit-depth image that become black and white",
        ),
        _Option(
            "--strip-metadata", "leave no EXIF, XMP or trailer in a file that is passed through"
        ),
        _Option("--layout NAME", f"{_one_of(LAYOUTS)} (default: by the source)"),
        _Option(
            "--features KEY=CONTENT,...",
            "a layout of your own, such as image=image,image_name=filename,target=label",
        ),
    ],
    "splits and shards": [
        _Option("--split SPEC", "such as train=80%%,test=20%% or train=200000,test=rest"),
        _Option("--folds K", "the splits fold0, fold1 and so on, for cross-validation", _INTEGER),
        _Option(
            "--group-column NAME", "rows that share this value, such as a patient, share a split"
        ),
        _Option("--balance", "give each split its share of every tag or attribute"),
        _Option("--drop-duplicates", "of identical images, keep the first"),
        _Option(
            "--partition FILE", "splits from `name split` rows; 0, 1, 2 = train, validation, test"
        ),
        _Option("--records-per-shard N", "(default: shards of up to about 150 MB)", _INTEGER),
        _Option("--num-shards N", "for each split", _INTEGER),
        _Option(
            "--no-shuffle", "keep the list's order", {"dest": "shuffle", "action": "store_false"}
        ),
        _Option(
            "--limit N",
            "for a trial, a seeded sample of N rows; the first N with --no-shuffle",
            _INTEGER,
        ),
        _Option("--seed N", "of the split and the shuffle (default: 0)", _INTEGER),
        _Option("--compression NAME", "none (default), gzip"),
        _Option("--index", "also write index files for DALI and the tfrecord package"),
    ],
    "the run": [
        _Option("--max-bad N|P%", "rejected rows to accept (default: 1%%)"),
        _Option("--workers N", "cores to use (default: all)", _INTEGER),
        _Option("--append", "add the rows that the dataset in OUTPUT lacks, with its settings"),
        _Option("--sync", "add rows, and update those that changed; none changes its split"),
        _Option("--delete", "with --sync, also remove the rows that the source lacks"),
        _Option("--overwrite", "replace another dataset in OUTPUT"),
        _Option("--repair", "read the shards in OUTPUT, and rebuild the damaged ones"),
        _Option("--detach", "submit the job to a cluster, and return"),
        _Option("--dry-run", "print the plan, and write nothing"),
        _Option("--quiet", "show neither the source summary nor progress"),
    ],
}


def add_arguments(parser: argparse.ArgumentParser) -> list[str]:
    """Adds the command's arguments. Returns its flags, to tell a mistyped one from Beam's."""
    parser.usage = "%(prog)s SOURCE OUTPUT [options] [Beam pipeline options]"
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.description = f"{__doc__}\n\n{_EXAMPLES}"
    parser.epilog = textwrap.fill(
        "Beam's own options, such as --runner, pass through. Exit status: 0 done, 1 failed, "
        "2 wrong usage or an unusable source, 130 interrupted. A stopped job goes on when the "
        "same command is run again.",
        width=78,
    )
    # Before Python 3.14, argparse takes a value such as -1000,400 for a flag.
    parser._negative_number_matcher = re.compile(r"-\.?\d")
    parser.add_argument(
        "source",
        metavar="SOURCE",
        help="a label file, folder, zip, tar, Parquet or TFRecords; or gs://, s3://",
    )
    parser.add_argument("output", metavar="OUTPUT", help="the dataset's folder; or gs://, s3://")
    flags = []
    common = parser.add_argument_group("common options")
    for title, options in _OPTIONS.items():
        own_group = parser.add_argument_group(title)
        for option in options:
            flag, _, metavar = option.usage.partition(" ")
            group = common if flag in _COMMON_FLAGS else own_group
            # Every option defaults to None, which leaves its field at the field's own default.
            settings: dict[str, Any] = {"default": None}
            if metavar:
                settings["metavar"] = metavar
            else:
                settings["action"] = "store_true"
            settings.update(option.settings or {})
            group.add_argument(flag, help=option.help, **settings)
            flags.append(flag)
    return flags


def run(arguments: argparse.Namespace) -> int:
    """Converts the source, or only prints the plan with --dry-run. Returns the exit status."""
    given = {name: value for name, value in vars(arguments).items() if value is not None}
    config = config_from_options(given)
    from beam_pipeline.runners.targets import find_target

    make_runner = find_target(arguments.beam_flags, arguments.own_flags, owns_process=True)
    with closing(make_runner(bool(arguments.detach), config.workers)) as runner:
        if not arguments.dry_run:
            runner.start()  # it imports Beam while we import the rest
        with without_collector():
            from beam_pipeline.cli import convert_report
        if arguments.dry_run:
            convert_report.show_plan(config, runner)
        else:
            convert_report.convert(config, runner, bool(arguments.quiet))
    return 0
