"""Labelled images to TFRecords (`beam_pipeline.job`) and back (`beam_pipeline.reader`)."""

from beam_pipeline.core.errors import DatasetError, Error, JobError, UsageError

__all__ = ["DatasetError", "Error", "JobError", "UsageError"]
