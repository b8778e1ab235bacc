"""Rows drawn from Gaussian clusters, a block at a time.

A block depends only on the seed and its own number, so any task can generate it, and gives the same rows when retried.

Array code: no Spark.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from imbal_spark._utils.arrays import Floats, Ints


@dataclass(frozen=True)
class GaussianClusters:
    """A data set that is yet to be generated."""

    centers: Floats
    """The clusters' means, indexed by class, cluster and feature."""
    class_sizes: Ints
    n_blocks: int
    seed: int

    def generate_block(self, block: int) -> dict[str, Any]:
        """The columns of one block, which holds an even share of each class in a random order."""
        n_classes, n_clusters, n_features = self.centers.shape
        earlier_rows = self.class_sizes * block // self.n_blocks
        rows_per_class = self.class_sizes * (block + 1) // self.n_blocks - earlier_rows
        n_rows = int(rows_per_class.sum())

        random = np.random.default_rng([self.seed, block])
        labels = random.permutation(np.repeat(np.arange(n_classes, dtype=np.int32), rows_per_class))
        clusters = random.integers(n_clusters, size=n_rows)
        values = random.standard_normal((n_features, n_rows)) + self.centers[labels, clusters].T

        ids = earlier_rows.sum() + np.arange(n_rows)
        features = {f"x{index}": column for index, column in enumerate(values)}
        return {"id": ids, **features, "label": labels}
