"""Plans a change to a dataset that exists, as --append makes."""
