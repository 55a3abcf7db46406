"""--drop-duplicates: reads every image once more, before the rows are placed."""

import hashlib
from collections.abc import Container

from beam_pipeline.core.messages import counted, log, printable
from beam_pipeline.plan.fetching import fetched_rows
from beam_pipeline.plan.shuffling import RowNumbers
from beam_pipeline.records.digests import file_digest
from beam_pipeline.sources.listing.listing import Listing

DUPLICATE = "it is identical to "  # starts the reason of a row that --max-bad does not count


def drop_duplicates(listing: Listing, rows: RowNumbers, stored: Container[int] = ()) -> list[int]:
    """Rejects those of the rising `rows` that repeat an earlier one, or a `stored` digest."""
    firsts: dict[bytes, str] = {}
    reasons = {}
    for entry, files, rejection in fetched_rows(listing, rows):
        if rejection:
            continue
        if stored and file_digest(files[0].data) in stored:
            reasons[entry.id] = f"{DUPLICATE}a picture that the dataset has"
        elif (digest := hashlib.sha256(files[0].data).digest()[:16]) in firsts:
            reasons[entry.id] = DUPLICATE + printable(firsts[digest])
        else:
            firsts[digest] = entry.filename
    listing.reject(reasons)
    log.info(f"--drop-duplicates leaves out {counted(len(reasons), 'picture')}.")
    return list(reasons)
