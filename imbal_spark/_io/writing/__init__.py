"""What makes an output safe. Only `_io` uses this package.

Spark's own overwrite mode deletes the target first, even if that is the input, and has no rollback. So an output is
checked before the job does any work, and an earlier result is replaced only once the new one is complete.

- `overlap`: refuses an output that lies in an input, or holds one.
- `foreign_files`: finds the files in a folder that no job wrote, and which must therefore not be deleted.
- `table_output`: checks a table, and chooses the safe way to replace it.
- `table_swap`: replaces a table in a catalog that has no transactions.
- `table_writer`: one write to a table.
- `partitioning`: carries a table's partitions, buckets and clustering over to its successor.
- `delta`: the options that Delta Lake needs.
"""
