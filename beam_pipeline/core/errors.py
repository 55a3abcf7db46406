"""Defines the errors that reach users. Each message names its cause, and any fix."""


class Error(Exception):
    """The base of every error that this package raises on purpose."""


class UsageError(Error, ValueError):
    """The options are wrong, or the source is unusable. Nothing was converted."""


class JobError(Error, RuntimeError):
    """The conversion failed. Finished shards are kept for the next run."""


class StorageError(JobError):
    """A disk or an object store failed, and retrying did not help."""


class DatasetError(Error, ValueError):
    """Records or images are missing, unfinished, damaged, or not what the caller described."""


class Rejected(Exception):
    """One row cannot become a record. The message is the reason given in rejected.jsonl."""
