"""Applies --drop-duplicates to the rows that join a dataset."""

from beam_pipeline.plan.config import Config
from beam_pipeline.plan.duplicates import DUPLICATE, drop_duplicates
from beam_pipeline.plan.shuffling import RowNumbers
from beam_pipeline.plan.update.record_index import RecordIndex
from beam_pipeline.sources.listing.listing import Listing


def drop_new_duplicates(
    listing: Listing, rows: RowNumbers, index: RecordIndex, config: Config
) -> list[int]:
    """Rejects and returns the duplicates among `rows`, if this or an earlier job asked to."""
    dataset = index.base_dataset
    is_wanted = (
        config.drop_duplicates
        or dataset.manifest.settings.get("drop_duplicates")
        or any(row["reason"].startswith(DUPLICATE) for row in dataset.rejected_rows)
    )
    if not (len(rows) and is_wanted):
        return []
    stored_images = set(index.row_digests["picture"].tolist())
    return drop_duplicates(listing, rows, stored_images)
