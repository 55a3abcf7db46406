"""The kinds of value that a record can hold, one module each, and the layouts that name them."""
