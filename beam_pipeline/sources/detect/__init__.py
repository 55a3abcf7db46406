"""A folder as a source: its files, and what their names and places say."""
