"""Files within larger files: archives as folders, and images that are read by range."""
