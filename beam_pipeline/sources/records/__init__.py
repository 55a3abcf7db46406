"""Turns records back into images and labels, for `extract`, `audit` and TFRecords as a source."""
