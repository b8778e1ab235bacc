"""The k nearest neighbours.

There is one search, `search.find_neighbors(queries, reference, k)`. It takes `points.KeyedPoints`, and returns
`neighbors.Neighbors`. Ties go to the lower key, so results for parts of a reference set can be merged in any order.
`metric.DistanceMetric` turns feature columns into points, and `kernels/` proposes the candidates that the search ranks.

A sampler gets a table's rows as `blocks.BlockedPoints`, from `across_classes.load_points`. The blocks are on the driver
if they fit a closure, and otherwise on the executors. These steps work on either, and keep their results in the blocks:

| step | does |
| --- | --- |
| `join.search_blocks` | finds some rows' neighbours. Many meet many in a `block_join`, by a `routing` from `planning` |
| `nominations.nominate` | lets rows name other rows |
| `lowest_scores.select_lowest` | picks each group's rows of lowest score |
| `allocation.allocate` | shares new rows among base rows |
| `clustering.find_clusters` | runs k-means in each group |
| `table_clusters.TableClusters` | runs k-means on all rows, and divides the groups by it |
| `margin.find_margin_rows` | finds the rows within an SVM's margin |
| `editing`, `condensing` | Wilson's rule and Hart's, which several samplers share |

`loaded.LoadedPoints` leads from the blocks back to a DataFrame. `graph_join` makes of them a
`neighborhoods.Neighborhoods`, which hands rows and their neighbours, as a `graph.NeighborGraph`, to whatever generates
new rows. SMOTE starts from `within_classes.find_neighborhoods`, which loads only the growing classes, and searches a
small class by `shared_search`.
"""
