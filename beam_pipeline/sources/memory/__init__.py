"""Sources that are objects of the calling program: lists of rows, images in rows, and tables."""
