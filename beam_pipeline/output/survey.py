"""Decides, before a job runs, whether it is done already and which shards it can keep."""

from dataclasses import dataclass, field, replace

from beam_pipeline.core import names
from beam_pipeline.core.errors import DatasetError, UsageError
from beam_pipeline.core.manifest import all_files, all_shards, dump_manifest
from beam_pipeline.core.messages import counted, log
from beam_pipeline.dataset.ledger import has_ledger
from beam_pipeline.dataset.offsets import has_offsets
from beam_pipeline.fields.declared_size import is_size_rejection
from beam_pipeline.output.existing_output import ExistingOutput, read_existing_output
from beam_pipeline.output.merged_manifest import merge_into_dataset
from beam_pipeline.output.metadata import DatasetMetadata, build_metadata, planned_manifest
from beam_pipeline.output.overwrite_guard import refuse_other_dataset, shards_without_receipts
from beam_pipeline.output.overwrite_warning import warn_of_overwriting
from beam_pipeline.output.ownership import has_index, owned_files
from beam_pipeline.output.receipts import Receipt
from beam_pipeline.output.shard_checker import ShardChecker, fits_plan
from beam_pipeline.output.workspace import Workspace
from beam_pipeline.plan.config import Config
from beam_pipeline.plan.planning import Plan
from beam_pipeline.plan.spec import JobSpec


@dataclass(frozen=True)
class Survey:
    """What an output folder holds already of the dataset that a job is to write."""

    kept: dict[str, Receipt]  # the shards that need not be written, by name
    is_finished: bool  # whether the folder holds exactly this dataset
    # By name, the checksums that shards must have when they are made again for a repair.
    expected: dict[str, str] = field(default_factory=dict)


def survey(work: Workspace, plan: Plan, config: Config) -> Survey:
    """Compares the output folder with the plan, and writes nothing.

    Raises UsageError if the job would replace what it may not.
    """
    if plan.spec.growth:
        return _survey_for_update(work, plan, config)
    spec = plan.spec
    existing = _read_existing(work, config)
    owned = owned_files(work, spec, all_files(planned_manifest(spec)), existing, UsageError)
    existing = _without_impossible_receipts(existing, spec)
    checker = ShardChecker(work, plan, existing)

    expected = {}
    if (existing.manifest or existing.receipts) and not config.overwrite:
        refuse_other_dataset(work, spec, existing, checker)
        expected = shards_without_receipts(work, existing, config.repair)
    elif existing.manifest and not _has_planned_shards(existing, spec):
        warn_of_overwriting(work.output, existing.manifest, plan)

    published = checker.keepable(_published_receipts(existing), read_all=config.repair)
    if config.overwrite:
        published = {name: one for name, one in published.items() if not _rejected_a_size(one)}
    if _is_finished(work, spec, config, existing, published):
        return Survey(published, is_finished=True)
    kept = _shards_to_keep(work, spec, config, checker, published, owned)
    return Survey(kept, is_finished=False, expected=expected)


def _survey_for_update(work: Workspace, plan: Plan, config: Config) -> Survey:
    """Surveys for a job that builds on a dataset, and so plans only the shards that change."""
    spec = plan.spec
    existing = read_existing_output(work)
    metadata, _ = merge_into_dataset(work, spec, [])
    wanted = [*all_files(metadata.manifest), *all_files(planned_manifest(spec))]
    owned = owned_files(work, spec, wanted, existing, UsageError)
    has_work = spec.shards or (spec.growth and spec.growth.renews_ledger)
    if not has_work and not _needs_new_metadata(work, config, existing, metadata):
        return Survey({}, is_finished=True)
    kept = _shards_to_keep(work, spec, config, ShardChecker(work, plan, existing), {}, owned)
    return Survey(kept, is_finished=False, expected=spec.expected)


def _read_existing(work: Workspace, config: Config) -> ExistingOutput:
    """Reads the folder. Refuses another tool's manifest, and a damaged one that must stay."""
    try:
        existing = read_existing_output(work)
    except DatasetError as error:
        raise UsageError(
            f"{error} It is left as it is: move it, or choose another OUTPUT."
        ) from None
    if existing.damage and not (config.repair or config.overwrite):
        raise UsageError(f"{existing.damage} Add --repair to write it again.")
    return existing


def _without_impossible_receipts(existing: ExistingOutput, spec: JobSpec) -> ExistingOutput:
    """Treats a receipt as lost if it has one of this job's fingerprints but cannot be right."""
    planned = {shard.fingerprint for shard in spec.shards}
    receipts = [
        receipt
        for receipt in existing.receipts
        if receipt.fingerprint not in planned or fits_plan(spec, receipt)
    ]
    return replace(existing, receipts=receipts)


def _has_planned_shards(existing: ExistingOutput, spec: JobSpec) -> bool:
    planned = {shard.fingerprint for shard in spec.shards}
    return planned == {receipt.fingerprint for receipt in existing.receipts}


def _published_receipts(existing: ExistingOutput) -> list[Receipt]:
    """Returns the receipts that agree with the manifest, or all if there is no manifest."""
    if existing.manifest is None:
        return existing.receipts
    shards = set(all_shards(existing.manifest))
    return [receipt for receipt in existing.receipts if receipt.listed in shards]


def _rejected_a_size(receipt: Receipt) -> bool:
    """Returns whether a shard lacks a row whose declared size may since have been corrected."""
    return any(is_size_rejection(row["reason"]) for row in receipt.tally.rejected)


def _shards_to_keep(
    work: Workspace,
    spec: JobSpec,
    config: Config,
    checker: ShardChecker,
    published: dict[str, Receipt],
    owned: set[str],
) -> dict[str, Receipt]:
    """Returns the shards that a job with work to do keeps: published ones, and a stopped run's."""
    work.refuse_links(UsageError, indexes=spec.has_index or has_index(owned))
    unpublished = [
        receipt
        for receipt in work.receipts("done")
        if receipt.file and receipt.shard not in published and not _rejected_a_size(receipt)
    ]
    # On a disk, reading is cheap enough for every shard that a new manifest is to name.
    read_all = config.repair or not work.store.remote
    kept = checker.keepable([*published.values(), *unpublished], read_all)
    stale = sum(receipt.shard not in kept for receipt in unpublished)
    if stale:
        log.warning(
            f"{counted(stale, 'shard')} of the stopped run will be made again, since the "
            "settings, labels, images or its files have changed."
        )
    return kept


def _is_finished(
    work: Workspace,
    spec: JobSpec,
    config: Config,
    existing: ExistingOutput,
    published: dict[str, Receipt],
) -> bool:
    """Returns whether all planned shards are published, and all other files are right too."""
    if len(published) != len(spec.shards):
        return False
    omitted: set[str] = set()
    if existing.manifest and not config.repair:
        # A dataset of an earlier release gains these only when it is repaired.
        omitted = {names.OFFSETS, names.LEDGER} - set(existing.manifest.files)
        # Other options that give the same shards are no reason to write.
        spec = replace(spec, source_options=existing.manifest.source_options)
    metadata = build_metadata(spec, [published[shard.name] for shard in spec.shards], omitted)
    recorded = existing.receipts[0].dataset_files
    if recorded and set(recorded) != set(all_files(metadata.manifest)):
        return False
    return _is_published(work, metadata)


def _needs_new_metadata(
    work: Workspace, config: Config, existing: ExistingOutput, metadata: DatasetMetadata
) -> bool:
    """Returns whether a dataset that gains no shard must have its other files written again."""
    if existing.manifest and not metadata.manifest.appends and not config.repair:
        # One that has never grown stays as it was made, unless it has lost a file.
        side_files = [name for name in existing.manifest.files if not has_index([name])]
        return not all(work.store.info(work.final(name)) for name in side_files)
    with_receipt = {receipt.listed for receipt in existing.receipts}
    return with_receipt != set(all_shards(metadata.manifest)) or not _is_published(work, metadata)


def _is_published(work: Workspace, metadata: DatasetMetadata) -> bool:
    """Returns whether the folder has exactly this metadata, and valid offsets and ledger."""
    manifest, store = metadata.manifest, work.store
    if names.OFFSETS in manifest.files and not has_offsets(work.output, manifest):
        return False
    if names.LEDGER in manifest.files and not has_ledger(work.output, manifest):
        return False
    files = metadata.files | {names.MANIFEST: dump_manifest(manifest)}
    del files[names.RECEIPTS]  # new signatures alone are no reason to write
    return all(
        store.info(work.final(name)) and store.read(work.final(name)) == content
        for name, content in files.items()
    )
