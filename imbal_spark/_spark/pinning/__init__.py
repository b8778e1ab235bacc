"""Pinning: making a DataFrame give the same rows every time it is read.

An exact sample or a disjoint split reads its input more than once. That goes wrong if the input changes between reads,
as it may after `rand()`, `limit` or a user's UDF. Such an input is copied first, and any other is left alone.

Other packages may use these names:

- `policy`: `pin` decides whether and how to copy. `CheckpointChain` keeps the rounds of an iterative algorithm.
  `assume_stable` overrules the check, and `input_changed_error` is for a change that is noticed only later.
- `scratch_folders`: `scratch`, with which users choose a folder for the copies.

The rest serves those two:

- `stability` reads a query plan and tells whether it is stable, with the help of `known_stable` and `clock`.
- `table_versions` reads a Delta or Iceberg table at one version.
- `caching` and `parquet_copies` make copies, in Spark's cache and in files.
"""
