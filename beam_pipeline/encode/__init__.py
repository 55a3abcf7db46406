"""Rows to framed records, a batch at a time. Plain functions, which the DoFns only wrap."""
