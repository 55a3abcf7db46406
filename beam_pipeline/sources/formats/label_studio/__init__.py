"""Reads Label Studio's JSON."""
