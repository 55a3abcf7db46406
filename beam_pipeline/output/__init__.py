"""Manages the output folder: unfinished work, receipts, resuming, the lock and the commit.

A job takes the `lock`. Then `survey` finds the shards that it can keep, and `resume` readies the
`workspace` for the rest. Workers write those there, each with one of the `receipts`. In the end
`commit` builds the manifest from the receipts, and `publish` moves everything into place.
"""
