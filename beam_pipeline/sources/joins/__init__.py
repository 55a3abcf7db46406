"""Joins further files to a source by file name: side lists, masks and paired images."""
