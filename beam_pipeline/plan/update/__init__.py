"""Plans a change to a dataset that exists already, as --append makes.

base_dataset     the dataset as it was found, and whether new records can join it
record_index     each record's id and digests, from the ledger
dataset_diff     the source's rows against the records: same, new, changed and gone
name_matching    its first step, which pairs rows with records
changed_rows     its second step, which compares the labels and images of each pair
changed_files    whether a shard's source files have changed; resuming asks that too
append           what --append does with the diff
"""
