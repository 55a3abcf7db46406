"""Refuses a job that would replace another dataset without --overwrite, and says what differs."""

from beam_pipeline.core import names
from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.manifest import Manifest, all_shards
from beam_pipeline.core.messages import printable
from beam_pipeline.output.existing_output import ExistingOutput
from beam_pipeline.output.metadata import planned_manifest
from beam_pipeline.output.shard_checker import ShardChecker, newly_decodable_format
from beam_pipeline.output.workspace import Workspace
from beam_pipeline.plan.settings import changed_setting
from beam_pipeline.plan.spec import JobSpec
from beam_pipeline.storage import paths

_OTHER_ROWS = "made from other rows or labels"
_CHANGED_FILES = "whose images"
_SYNC_ADVICE = (
    " To follow the source and keep every row in its split, give --sync, and to remove the rows "
    "that the source lacks, --delete as well."
)


def refuse_other_dataset(
    work: Workspace, spec: JobSpec, existing: ExistingOutput, checker: ShardChecker
) -> None:
    """Raises UsageError unless the folder's dataset is the very one that this job would write."""
    cause = _find_difference(spec, existing, checker)
    if cause is None:
        return
    message = printable(f"{paths.shown(work.output)} holds a dataset {cause}. ") + (
        "Add --overwrite to replace it, which keeps the shards that are still right, "
        "or choose another OUTPUT."
    )
    if cause.startswith(_OTHER_ROWS):
        message += " To add only the new rows, give --append."
    if cause.startswith(_CHANGED_FILES) or cause == _OTHER_ROWS:
        message += _SYNC_ADVICE
    raise UsageError(message)


def shards_without_receipts(
    work: Workspace, existing: ExistingOutput, repair: bool
) -> dict[str, str]:
    """Returns the checksums of the manifest's shards that have no receipt, by name.

    Only making such a shard again shows that the source is the same. That takes --repair.
    """
    with_receipt = {receipt.shard for receipt in existing.receipts}
    shards = all_shards(existing.manifest) if existing.manifest else []
    checksums = {shard.file: shard.checksum for shard in shards if shard.file not in with_receipt}
    if checksums and not repair:
        raise UsageError(
            f"{printable(paths.shown(work.output))} holds a dataset whose {names.RECEIPTS} is "
            "missing or damaged. Add --repair to write that again, or --overwrite to replace the "
            "dataset."
        )
    return checksums


def _find_difference(spec: JobSpec, existing: ExistingOutput, checker: ShardChecker) -> str | None:
    """Returns the first difference, in words that can follow "a dataset". Cheap checks go first."""
    manifest, receipts = existing.manifest, existing.receipts
    if manifest and (cause := changed_setting(manifest.settings, spec.settings)):
        return cause
    planned = {shard.name: shard.fingerprint for shard in spec.shards}
    if any(planned.get(receipt.shard) != receipt.fingerprint for receipt in receipts):
        return _OTHER_ROWS if manifest else f"{_OTHER_ROWS}, or with other settings"
    if manifest and _shards_and_classes(manifest) != _shards_and_classes(planned_manifest(spec)):
        return _OTHER_ROWS
    if not manifest and planned.keys() - {receipt.shard for receipt in receipts}:
        return "that has no manifest, and no receipt for some of these shards"
    for receipt in receipts:
        if image_format := newly_decodable_format(receipt):
            return f"that lacks its {image_format} images, which can now be read"
    for receipt in receipts:
        if not checker.is_up_to_date(receipt):
            masks = " or masks" if "mask_classes" in spec.catalog.names else ""
            return f"{_CHANGED_FILES}{masks} have since changed (first in {receipt.shard})"
    return None


def _shards_and_classes(manifest: Manifest) -> list[object]:
    shards = [shard.file for shard in all_shards(manifest)]
    return [shards, manifest.classes, manifest.box_classes, manifest.attributes]
