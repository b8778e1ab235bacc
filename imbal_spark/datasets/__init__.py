"""Generated data for examples, demos and benchmarks.

`classification` has `make_classification`, the one name that other packages may use. `clusters` is the array code with
which the executors generate its rows.
"""
