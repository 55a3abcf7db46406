"""Turns rows into framed records, a batch at a time. It is plain Python, which the DoFns wrap."""
