"""Exact selection: choosing an exact number of random rows from each class, without sorting the table.

Samplers, splits and folds all ask for something like "1,000 of this class's rows, at random". `DataFrame.sample` only
comes near the count, and `orderBy(rand()).limit(n)` gives other rows under another partitioning. This package meets the
count, and gives the same rows for the same seed however the table is partitioned or ordered.

It works in four steps.

1. The rows are counted by **group**. A group is a class, or one stratum of a class. From these counts the driver works
   out **quotas**: how many rows of each group go to each **part** (kept or dropped, train or test, or a fold).
2. Every row has a **row key**: a salted hash of the row, uniform in [0, 2**63). Ordered by key, a group is in a random
   order that depends on the rows and the seed alone. Its first rows fill the first quota, the next rows the second.
3. A **cut** is the rank at which one part ends and the next begins. The keys at the cuts are found by a **histogram
   pass**: it counts the keys in **buckets**, which are equal slices of the key range, and it collects the keys of the
   few buckets that are likely to hold a cut. The counts say which bucket holds the cut, and that bucket's keys say
   which key it is.
4. A row's part then follows from comparing its key with the keys at the cuts. So the result is a lazy filter of the
   input, and only repeated rows need to be shuffled.

To keep 1,000 rows of a million, for example, the pass finds the key at rank 1,000, and the filter keeps smaller keys.

The modules, by step:

1. `groups` counts the groups, and `quotas` shares their rows out.
2. `row_keys` makes the keys in Spark, and `xxhash` makes the same keys in NumPy.
3. `cuts` has the arithmetic of cuts and buckets, `key_histogram` is what a task does in a histogram pass, and
   `cut_search` runs the passes.
4. `part_table` arranges the keys at the cuts for a quick lookup, and `selection` puts the steps together.

Five more modules serve splits: `split_input` checks and counts their input and keeps the user's groups whole,
`split_quotas` sizes test sets and folds, `timeline` cuts a table by time instead of at random, `periods` makes several
such cuts for folds, and `gap` finds the rows just before a cut that are not trained on.

Other packages may use `groups.ClassGroups`, everything in `quotas`, and `selection.Selection` with its column names.
"""
