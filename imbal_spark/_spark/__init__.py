"""The Spark plumbing that every subject needs. It uses the DataFrame API alone, so it also runs under Spark Connect.

Other packages may use these modules, by the names given or, where none is given, by any public name:

- `table`: a user's DataFrame under safe column names (`Table`, `Field`), and checks of sessions and types.
- `frames`: small operations on DataFrames, such as lookups, repeating rows and choosing a number of tasks.
- `hashing`: hashes of rows, and salts.
- `udfs`: sending a function to the executors (`wrap_udf`), and getting Python objects back.
- `array_udfs`: UDFs over NumPy arrays (`map_arrays`).
- `broadcast`: sending a large value to a UDF (`broadcast_to_udf`, `PAYLOAD`).
- `map_reduce`: aggregating in NumPy (`summarize_then_shuffle`, `shuffle_then_summarize`).
- `pool` and `spark_pool`: blocks of rows that stay where they are, for algorithms that make many passes.
- `plans`: what a query plan tells without running a job.
- `pinning`: making an input read the same every time.
- `failures`: Spark's exceptions as this package's errors.
- `globs`: reading a path that has pattern characters in it (`escape_glob`).

`plan_text` and `nested_types` serve the modules above.

Expressions are mostly built as SQL text. One call then does what would take thousands of round trips to the JVM on a
wide table. That text never holds a user's value or column name, and holds the names of struct members only in quotes.
"""
