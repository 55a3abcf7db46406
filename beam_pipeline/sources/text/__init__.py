"""Reads label files as text or as cells, in whatever encoding they were saved."""
