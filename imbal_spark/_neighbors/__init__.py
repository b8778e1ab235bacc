"""The exact k nearest neighbours.

There is one search, `search.find_neighbors(queries, reference, k)`. It takes `points.KeyedPoints`, and returns
`neighbors.Neighbors`. Ties go to the lower key, so results for parts of a reference set can be merged in any order.

`metric.DistanceMetric` turns feature columns into points, and `kernels/` proposes the candidates that the search ranks.

On Spark the search is a join, and its routes differ only in which rows travel:

| what travels | used for | array code | Spark code |
| --- | --- | --- | --- |
| all rows, to every task | a class that fits a closure | `shared_search` | `within_classes` |
| rows to their cell, and queries to nearby cells | a larger class | `cells` | `cell_join` |
| batches of queries, past blocks that stay | neighbours of any class | `blocks` | `across_classes` |

Other packages start from `within_classes.find_neighborhoods` or `across_classes.load_points`. Both can give a
`neighborhoods.Neighborhoods`, which hands the rows and their neighbours, as a `graph.NeighborGraph`, to whatever
generates new rows. `feature_reader` decodes the pandas frames in which rows travel, and `lowest_scores` picks rows from
blocks by a score.
"""
