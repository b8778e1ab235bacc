"""Four ways to propose candidates for the k nearest neighbours, on arrays in one process.

A kernel does not rank rows. It yields batches of pairs, as an array of queries and an array of reference rows, and
promises that they include each query's k nearest rows and every row that is tied with the k-th. The caller ranks the
pairs by their float64 distances. So a kernel may use quick, inexact arithmetic as long as it bounds the error, and the
choice of kernel never changes the result.

The kernels, with the names that other modules may use:

- `kd_tree` (`suits_a_tree`, `tree_candidates`, `MAX_TREE_FEATURES`): SciPy's k-d tree, for a few dense features.
- `pruned` (`PrunedSearch`): skips the parts of the reference that are far from a query, for clustered or elongated
  data.
- `symmetric` (`suits_symmetric_search`, `symmetric_candidates`, `MIN_ROWS`): computes each pair once, where the
  queries are the reference.
- `brute_force` (`brute_force_candidates`): compares all pairs. It suits any input, and also finds the farthest rows.

What they share:

- `product`: distances as a matrix product, and the bound on its rounding error. Read this module first.
- `groups`: ruling out whole groups of rows by their least score, for `brute_force` and `symmetric`.
- `tile_tree`: the tree of bounding regions that `pruned` walks.
"""
