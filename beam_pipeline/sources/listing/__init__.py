"""A whole source once it is read: its classes are numbered, and its rows are checked."""
