"""One module for each kind of label source. `listing.read_listing` is the way in."""
