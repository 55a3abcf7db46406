"""Looks through any records for copies, leaks and odd images."""
