"""Defines the arguments that several commands share: those that read any tool's records."""

import argparse

from beam_pipeline.sources.options import LabelOptions

_FEATURE_OPTIONS = ("image_column", "mask_column", "label_column", "label_type")


def add_paths(parser: argparse.ArgumentParser) -> None:
    """Adds the positional arguments that name the records."""
    parser.add_argument(
        "paths", metavar="PATH", nargs="+", help="an output folder, a TFRecord file, or a glob"
    )


def add_feature_options(parser: argparse.ArgumentParser) -> None:
    """Adds the options that say which features of another tool's records to use."""
    group = parser.add_argument_group(
        "another tool's records, if their features have unusual names"
    )
    group.add_argument("--image-column", metavar="KEY", help="the feature of the image")
    group.add_argument("--mask-column", metavar="KEY", help="the feature of its mask")
    group.add_argument("--label-column", metavar="KEY", help="the feature of its label")
    group.add_argument("--label-type", metavar="NAME", help="class, attributes, number or none")


def feature_options(arguments: argparse.Namespace) -> LabelOptions:
    """Returns the values of the options that `add_feature_options` added."""
    return LabelOptions(**{key: getattr(arguments, key) for key in _FEATURE_OPTIONS})
