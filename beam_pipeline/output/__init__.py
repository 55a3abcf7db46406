"""The output folder: unfinished work, receipts, resuming, the lock and the commit."""
