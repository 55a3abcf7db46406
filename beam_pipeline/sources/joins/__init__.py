"""Joins further files to a source by file name: splits, identities, landmarks and masks."""
