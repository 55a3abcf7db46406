"""Plans a change to a dataset that exists already, as --append and --sync make.

planner           the steps in order
base_dataset      the dataset as it was found
compatibility     whether new records can stand beside its own
record_index      each record's id and digests, from the ledger
dataset_diff      the source's rows against the records: same, new, changed and gone
name_matching     its first step, which pairs rows with records
changed_rows      its second step, which compares the labels and images of each pair
moved_files       its third step, for --sync, which pairs the rest by content
changed_files     whether a shard's source files have changed; resuming asks that too
excluded_records  what --exclude covers
record_changes    which records --sync replaces and removes
shard_edits       the same for one shard, as its worker gets it
new_splits        the splits of new rows
"""
