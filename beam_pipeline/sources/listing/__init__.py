"""Holds a whole source once it has been read, with its classes numbered and its rows checked.

`finalize.py` builds a `Listing` (`listing.py`) from the partitions that were read, and planning
works on that. The rows themselves stay in scratch space (`numbered_partitions.py`).
"""
