"""Opens label files as lines of text or as cells, in whatever encoding they were saved."""
