"""This package holds the values and small functions that every other layer shares.

It imports only the standard library and msgspec.
"""
