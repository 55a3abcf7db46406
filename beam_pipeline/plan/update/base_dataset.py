"""The dataset that a job adds to, and whether new records can stand beside its own."""

from dataclasses import dataclass, replace
from typing import Any

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.features import COLUMN
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.core.mask_values import KEEP
from beam_pipeline.core.messages import listed, printable, quoted
from beam_pipeline.core.options import image_settings
from beam_pipeline.fields.absent import Absent
from beam_pipeline.fields.base import Names
from beam_pipeline.fields.catalog import Catalog, Schema
from beam_pipeline.fields.image import stored_sides
from beam_pipeline.fields.label import label_of
from beam_pipeline.fields.record_format import RecordFormat, format_with, record_format
from beam_pipeline.fields.rows import SourceInfo
from beam_pipeline.plan.config import Config
from beam_pipeline.plan.spec import changed_setting, settings_of
from beam_pipeline.sources.listing.class_reference import box_names_of, first_class_of
from beam_pipeline.storage import paths

OTHER_WAYS = "convert anew with --overwrite, or choose another OUTPUT"


@dataclass(frozen=True)
class BaseDataset:
    folder: str
    manifest: Manifest
    checksum: str  # of the manifest
    signatures: dict[str, int]  # by shard, as its receipt has them
    rejected: dict[str, list[dict[str, Any]]]  # likewise
    damaged: frozenset[str]  # the shards to make again

    @property
    def shown(self) -> str:
        return printable(paths.shown(self.folder))

    @property
    def names(self) -> dict[str, Names]:
        """As a catalog has them."""
        manifest, first = self.manifest, first_class_of(self.manifest)
        classes = manifest.classes[first:] if manifest.label_type == "class" else ()
        return {
            "classes": classes,
            "box_classes": box_names_of(manifest),
            "attributes": manifest.attributes,
        }

    def reading_masks(self, info: SourceInfo) -> SourceInfo:
        """So that a source's masks are read as the dataset's were, whatever they look like."""
        if not (info.masks and (names := self.manifest.mask_classes)):
            return info
        own = info.mask_names or (() if all(map(str.isdigit, names)) else names)
        values = info.mask_values or self.manifest.mask_values or KEEP
        return replace(info, mask_names=own, mask_values=values)

    def refusal(self, cause: str, cure: str) -> UsageError:
        return UsageError(f"{self.shown} holds a dataset {printable(cause)}. {cure}, {OTHER_WAYS}.")


def fitted(
    base_dataset: BaseDataset, config: Config, catalog: Catalog
) -> tuple[RecordFormat, Catalog]:
    """The dataset's own format. A source without labels gains a field that says so."""
    manifest = base_dataset.manifest
    if _lacks_labels(catalog, manifest):
        catalog = _with_absent(base_dataset, catalog)
        record = format_with(manifest.features, config.layout, config.image, catalog.schema)
    else:
        record = record_format(config.layout, config.image, catalog.schema)
    _check_settings(base_dataset, config, record)
    _check_names(base_dataset, catalog)
    _check_features(base_dataset, record)
    return record, catalog


def is_labelled(catalog: Catalog) -> bool:
    return not any(isinstance(field, Absent) for field in catalog.schema.fields)


def _lacks_labels(catalog: Catalog, manifest: Manifest) -> bool:
    """Though the dataset has some. Kept columns are no labels."""
    fields = Schema.of(SourceInfo()).fields
    if any(f not in fields and COLUMN not in f.contents for f in catalog.schema.fields):
        return False
    plain = {content for field in fields if field.in_every_source for content in field.contents}
    stored = (str(spec.content) for spec in manifest.features.values())
    return any(content not in plain and not content.startswith(COLUMN) for content in stored)


def _with_absent(base_dataset: BaseDataset, catalog: Catalog) -> Catalog:
    manifest, schema = base_dataset.manifest, catalog.schema
    given = {content for field in schema.fields for content in field.specs(manifest.image)}
    stored = {spec.content: spec for spec in manifest.features.values()}
    if "mtcnn_label" in stored:
        raise base_dataset.refusal("in the mtcnn layout, where -1 is a label", "Give labels")
    if strange := [c.removeprefix(COLUMN) for c in given - {*stored} if c.startswith(COLUMN)]:
        raise base_dataset.refusal(f"without the columns {listed(strange)}", "Do not keep those")
    sides = stored_sides(manifest.image)
    absent = Absent(tuple(s.with_sides(*sides) for c, s in stored.items() if c not in given))
    return replace(catalog, schema=replace(schema, fields=(*schema.fields, absent)))


def _check_settings(base_dataset: BaseDataset, config: Config, record: RecordFormat) -> None:
    before, now = base_dataset.manifest.settings, settings_of(record, config)
    if config.append:  # how rows are split and sharded may differ from one day to the next
        keys = [*image_settings(record.image), *image_settings(base_dataset.manifest.image)]
        keys += ["layout", "compression", "index"]
        before, now = ({key: one.get(key) for key in keys} for one in (before, now))
    if cause := changed_setting(before, now):
        raise base_dataset.refusal(cause, "Give the options that it was made with")


def _check_names(base_dataset: BaseDataset, catalog: Catalog) -> None:
    manifest, label = base_dataset.manifest, label_of(catalog.schema.fields)
    if not is_labelled(catalog):
        return
    kind = label and label.describe((), {}, 0)["label_type"]
    if kind != manifest.label_type:
        cause = f"whose label type is {manifest.label_type or 'none'}, not {kind or 'none'}"
        raise base_dataset.refusal(cause, "Give --label-type")
    if (flags := catalog.names.get("attributes", ())) != manifest.attributes:
        odd = sorted({*flags} ^ {*manifest.attributes})
        cause = f"with a value in every record for each of {listed(manifest.attributes, 4)}"
        now = f"differs in {listed(odd, 4)}" if odd else "has them in another order"
        raise base_dataset.refusal(
            f"{cause}, and the source {now}", "Choose with --attributes or --classes"
        )
    pairs = zip(manifest.mask_classes, catalog.names.get("mask_classes", ()), strict=False)
    for number, (old, new) in enumerate(pairs):
        if old != new:
            cause = f"whose masks have {quoted(old)} as class {number}, and not {quoted(new)}"
            raise base_dataset.refusal(cause, "Number them alike with --classes or --mask-values")
    for field in catalog.schema.fields:
        points = field.describe((), {}, 0).get("keypoints", manifest.keypoints)
        if points != manifest.keypoints:
            cause = f"with the keypoints {listed(manifest.keypoints, 4)}, not {listed(points, 4)}"
            raise base_dataset.refusal(cause, "Give a source with those")


def _check_features(base_dataset: BaseDataset, record: RecordFormat) -> None:
    old, new = (
        {key: spec.with_sides(None, None) for key, spec in features.items()}
        for features in (base_dataset.manifest.features, record.features)
    )
    for key in (key for key in old | new if old.get(key) != new.get(key)):
        was, now = (one.get(key, "absent") for one in (old, new))
        cause = f"whose feature {quoted(key)} is {was}, while in the new records it would be {now}"
        raise base_dataset.refusal(
            cause, "Give the same --keep-columns, --annotations and --layout"
        )
