"""The kinds of value that a record can hold, one module each, and the layouts that name them.

`base` says what every kind must implement, `capabilities` what it may add, and `registry` lists
the kinds. `rows`, `row_batch` and `catalog` hold the rows that carry the values.
"""
