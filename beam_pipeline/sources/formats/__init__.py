"""One module or package for each format of source.

`sources.format.Format` says what each must define, and `sources.known_formats` lists them.
"""
