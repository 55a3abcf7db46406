"""Turns records back into images and labels, for `extract` and for TFRecords as a source."""
