"""The dataset that a job adds to, and the checks that new records are compatible with its own."""

from dataclasses import dataclass, replace
from typing import Any

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.features import COLUMN, FeatureSpec
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.core.mask_values import KEEP
from beam_pipeline.core.messages import listed, printable, quoted
from beam_pipeline.core.options import image_settings
from beam_pipeline.fields.absent import Absent
from beam_pipeline.fields.base import Names
from beam_pipeline.fields.capabilities import HasStatistics
from beam_pipeline.fields.catalog import Catalog, Schema
from beam_pipeline.fields.image import stored_sides
from beam_pipeline.fields.label import label_of
from beam_pipeline.fields.record_format import RecordFormat, format_with, record_format
from beam_pipeline.fields.rows import SourceInfo
from beam_pipeline.plan.config import Config
from beam_pipeline.plan.spec import changed_setting, settings_of
from beam_pipeline.sources.listing.class_reference import box_names_of, first_class_of
from beam_pipeline.storage import paths

# This ends every message that refuses to add to a dataset.
OTHER_WAYS = "convert anew with --overwrite, or choose another OUTPUT"


@dataclass(frozen=True)
class BaseDataset:
    """The dataset that a job adds to, as the launcher found it. It is pickled for a worker."""

    folder: str
    manifest: Manifest
    checksum: str  # of the manifest, so that the commit notices if another job has changed it
    signatures: dict[str, int]  # by shard, the sum of its source files' signatures
    rejected_rows: list[dict[str, Any]]  # as in rejected.jsonl, but in the order of the shards
    damaged: frozenset[str]  # the shards to make again

    @property
    def shown(self) -> str:
        """The folder, as messages show it."""
        return printable(paths.shown(self.folder))

    @property
    def names(self) -> dict[str, Names]:
        """The names of its classes and attributes, in the form that a `Catalog` has them."""
        manifest = self.manifest
        first_class = first_class_of(manifest)
        return {
            "classes": manifest.classes[first_class:] if manifest.label_type == "class" else (),
            "box_classes": box_names_of(manifest),
            "attributes": manifest.attributes,
        }

    def reading_masks(self, info: SourceInfo) -> SourceInfo:
        """Returns `info` with the dataset's mask classes and values, where it gives none itself.

        So a source's masks are read as the dataset's were, whatever they look like.
        """
        classes = self.manifest.mask_classes
        if not (info.masks and classes):
            return info
        are_only_numbered = all(map(str.isdigit, classes))
        names = info.mask_names or (() if are_only_numbered else classes)
        values = info.mask_values or self.manifest.mask_values or KEEP
        return replace(info, mask_names=names, mask_values=values)

    def refusal(self, cause: str, suggestion: str) -> UsageError:
        """Returns the error that refuses a job. `cause` follows the words "holds a dataset"."""
        return UsageError(
            f"{self.shown} holds a dataset {printable(cause)}. {suggestion}, {OTHER_WAYS}."
        )


def fitted(
    base_dataset: BaseDataset, config: Config, catalog: Catalog
) -> tuple[RecordFormat, Catalog]:
    """Returns the record format and catalog with which a source's rows can join the dataset.

    A source without labels gains an `Absent` field, which fills in the features that it lacks.
    Raises UsageError if the new records would not be like the dataset's.
    """
    manifest = base_dataset.manifest
    if _has_only_images(catalog) and _stores_labels(manifest):
        catalog = _with_absent_labels(base_dataset, catalog)
        record = format_with(manifest.features, config.layout, config.image, catalog.schema)
    else:
        record = record_format(config.layout, config.image, catalog.schema)
    _check_settings(base_dataset, config, record)
    if is_labelled(catalog):
        _check_label_type(base_dataset, catalog)
        _check_attributes(base_dataset, catalog)
        _check_mask_classes(base_dataset, catalog)
        _check_keypoints(base_dataset, catalog)
    _check_features(base_dataset, record)
    return record, catalog


def is_labelled(catalog: Catalog) -> bool:
    """Returns False for the catalog of an unlabelled source that joins a labelled dataset."""
    return not any(isinstance(field, Absent) for field in catalog.schema.fields)


def _has_only_images(catalog: Catalog) -> bool:
    """Returns whether a source has no labels of any kind. Kept columns are not labels."""
    basic_fields = Schema.of(SourceInfo()).fields
    return all(field in basic_fields or COLUMN in field.contents for field in catalog.schema.fields)


def _stores_labels(manifest: Manifest) -> bool:
    """Returns whether the records hold more than kept columns and what every source gives."""
    basic_fields = [field for field in Schema.of(SourceInfo()).fields if field.in_every_source]
    basic = {content for field in basic_fields for content in field.contents}
    stored = (str(spec.content) for spec in manifest.features.values())
    return any(content not in basic and not content.startswith(COLUMN) for content in stored)


def _with_absent_labels(base_dataset: BaseDataset, catalog: Catalog) -> Catalog:
    """Returns the catalog with a field for all the dataset's features that the source lacks."""
    manifest, schema = base_dataset.manifest, catalog.schema
    given = {content for field in schema.fields for content in field.specs(manifest.image)}
    stored = {spec.content: spec for spec in manifest.features.values()}
    if "mtcnn_label" in stored:
        raise base_dataset.refusal("in the mtcnn layout, where -1 is a label", "Give labels")
    extra_columns = [
        content.removeprefix(COLUMN)
        for content in given - set(stored)
        if content.startswith(COLUMN)
    ]
    if extra_columns:
        cause = f"without the columns {listed(extra_columns)}"
        raise base_dataset.refusal(cause, "Do not keep those")
    sides = stored_sides(manifest.image)
    missing = [spec.with_sides(*sides) for content, spec in stored.items() if content not in given]
    return replace(catalog, schema=replace(schema, fields=(*schema.fields, Absent(tuple(missing)))))


def _check_settings(base_dataset: BaseDataset, config: Config, record: RecordFormat) -> None:
    before, now = base_dataset.manifest.settings, settings_of(record, config)
    if config.append:  # how rows are split and sharded may differ from one day to the next
        keys = [*image_settings(record.image), *image_settings(base_dataset.manifest.image)]
        keys += ["layout", "compression", "index"]
        before = {key: before.get(key) for key in keys}
        now = {key: now.get(key) for key in keys}
    if cause := changed_setting(before, now):
        raise base_dataset.refusal(cause, "Give the options that it was made with")


def _check_label_type(base_dataset: BaseDataset, catalog: Catalog) -> None:
    label = label_of(catalog.schema.fields)
    old = base_dataset.manifest.label_type
    new = label.describe((), {}, 0)["label_type"] if label else None
    if new != old:
        cause = f"whose label type is {old or 'none'}, not {new or 'none'}"
        raise base_dataset.refusal(cause, "Give --label-type")


def _check_attributes(base_dataset: BaseDataset, catalog: Catalog) -> None:
    old, new = base_dataset.manifest.attributes, catalog.names.get("attributes", ())
    if new == old:
        return
    differing = sorted(set(new) ^ set(old))
    how = f"differs in {listed(differing, 4)}" if differing else "has them in another order"
    cause = f"with a value in every record for each of {listed(old, 4)}, and the source {how}"
    raise base_dataset.refusal(cause, "Choose with --attributes or --classes")


def _check_mask_classes(base_dataset: BaseDataset, catalog: Catalog) -> None:
    """Refuses a class that has another number now. Either side may have more classes."""
    old_classes = base_dataset.manifest.mask_classes
    new_classes = catalog.names.get("mask_classes", ())
    for number, (old, new) in enumerate(zip(old_classes, new_classes, strict=False)):
        if old != new:
            cause = f"whose masks have {quoted(old)} as class {number}, and not {quoted(new)}"
            raise base_dataset.refusal(cause, "Number them alike with --classes or --mask-values")


def _check_keypoints(base_dataset: BaseDataset, catalog: Catalog) -> None:
    old = base_dataset.manifest.keypoints
    for field in catalog.schema.fields:
        if not isinstance(field, HasStatistics):
            continue
        new = field.describe((), {}, 0).get("keypoints", old)
        if new != old:
            cause = f"with the keypoints {listed(old, 4)}, not {listed(new, 4)}"
            raise base_dataset.refusal(cause, "Give a source with those")


def _check_features(base_dataset: BaseDataset, record: RecordFormat) -> None:
    """Refuses any difference between the features, except in the images' height and width."""
    old = _without_sides(base_dataset.manifest.features)
    new = _without_sides(record.features)
    differing = [key for key in old | new if old.get(key) != new.get(key)]
    if differing:
        key = differing[0]
        was, now = old.get(key, "absent"), new.get(key, "absent")
        cause = f"whose feature {quoted(key)} is {was}, while in the new records it would be {now}"
        raise base_dataset.refusal(
            cause, "Give the same --keep-columns, --annotations and --layout"
        )


def _without_sides(features: dict[str, FeatureSpec]) -> dict[str, FeatureSpec]:
    return {key: spec.with_sides(None, None) for key, spec in features.items()}
