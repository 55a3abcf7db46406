"""Checks that new records can stand beside those of the dataset that a job adds to."""

from dataclasses import replace

from beam_pipeline.core.features import COLUMN, PAIR, FeatureSpec
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.core.messages import listed, log, quoted
from beam_pipeline.core.options import image_settings
from beam_pipeline.fields.absent import Absent
from beam_pipeline.fields.capabilities import Adaptable, HasChecks
from beam_pipeline.fields.catalog import Catalog
from beam_pipeline.fields.image import stored_sides
from beam_pipeline.fields.label import label_of
from beam_pipeline.fields.layouts import LAYOUTS
from beam_pipeline.fields.record_format import RecordFormat, format_with, record_format
from beam_pipeline.fields.rows import SourceInfo
from beam_pipeline.fields.schema import Schema
from beam_pipeline.plan.config import FUNCTIONS, Config
from beam_pipeline.plan.settings import changed_setting, settings_of
from beam_pipeline.plan.update.base_dataset import BaseDataset


def fit_to_dataset(
    base_dataset: BaseDataset, config: Config, catalog: Catalog
) -> tuple[RecordFormat, Catalog]:
    """Returns the record format and catalog with which a source's rows can join the dataset.

    A source without labels gains an `Absent` field, which fills in the features that it lacks.
    Raises UsageError if the new records would not be like the dataset's.
    """
    manifest = base_dataset.manifest
    _check_pairs(base_dataset, catalog)
    if _has_only_images(catalog) and _stores_labels(manifest):
        catalog = _with_absent_labels(base_dataset, catalog)
        record = format_with(manifest.features, config.layout, config.image, catalog.schema)
    else:
        catalog = _adapted_to(manifest, catalog)
        record = record_format(config.layout, config.image, catalog.schema)
    _check_settings(base_dataset, config, record)
    if is_labelled(catalog):
        _check_label_type(base_dataset, catalog)
        _check_attributes(base_dataset, catalog)
        _check_mask_classes(base_dataset, catalog)
        _check_fields(base_dataset, catalog)
    _check_features(base_dataset, record)
    return record, catalog


def is_labelled(catalog: Catalog) -> bool:
    """Returns False for the catalog of an unlabelled source that joins a labelled dataset."""
    return not any(isinstance(field, Absent) for field in catalog.schema.fields)


def _has_only_images(catalog: Catalog) -> bool:
    """Returns whether a source has no labels of any kind. Columns and pairs are none."""
    basic_fields = Schema.of(SourceInfo()).fields
    others = (field for field in catalog.schema.fields if field not in basic_fields)
    return all(field.contents in ((COLUMN,), (PAIR,)) for field in others)


def _stores_labels(manifest: Manifest) -> bool:
    """Returns whether the records hold more than kept columns and what every source gives."""
    basic_fields = [field for field in Schema.of(SourceInfo()).fields if field.in_every_source]
    basic = {content for field in basic_fields for content in field.contents}
    stored = (str(spec.content) for spec in manifest.features.values())
    return any(one not in basic and not one.startswith((COLUMN, PAIR)) for one in stored)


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


def _adapted_to(manifest: Manifest, catalog: Catalog) -> Catalog:
    """Returns the catalog whose fields store the dataset's optional parts, and no others."""
    fields, summary = list(catalog.schema.fields), catalog.source_summary
    for position, field in enumerate(catalog.schema.fields):
        if not isinstance(field, Adaptable):
            continue
        fields[position], dropped, filled = field.adapted_to(manifest)
        if dropped and manifest.layout in LAYOUTS:  # any other layout has chosen what it stores
            log.warning(dropped)
        if filled:
            summary += (filled,)
    schema = replace(catalog.schema, fields=tuple(fields))
    return replace(catalog, schema=schema, source_summary=summary)


def _check_pairs(base_dataset: BaseDataset, catalog: Catalog) -> None:
    old, new = base_dataset.manifest.pairs.keys(), catalog.schema.scales.keys()
    if lacking := sorted(old - new):
        cause = f"in which every record has the paired image {quoted(lacking[0])}"
        raise base_dataset.refusal(cause, "Give --pair")
    if (extra := sorted(new - old)) and base_dataset.manifest.layout in LAYOUTS:
        raise base_dataset.refusal(f"without the paired image {quoted(extra[0])}", "Leave that out")


def _check_settings(base_dataset: BaseDataset, config: Config, record: RecordFormat) -> None:
    before, now = base_dataset.manifest.settings, settings_of(record, config)
    if config.updates:  # how rows are split and sharded may differ from one day to the next
        keys = [*image_settings(record.image), *image_settings(base_dataset.manifest.image)]
        keys += ["layout", "compression", "index", *FUNCTIONS]
        before = {key: before[key] for key in keys if key in before}
        now = {key: now[key] for key in keys if key in now}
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


def _check_fields(base_dataset: BaseDataset, catalog: Catalog) -> None:
    """Refuses whatever a kind of value objects to, such as keypoints with other names."""
    manifest = base_dataset.manifest
    for field in catalog.schema.fields:
        if isinstance(field, HasChecks) and (conflict := field.conflict_with(manifest)):
            raise base_dataset.refusal(*conflict)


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
