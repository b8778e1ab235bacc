"""Generated classification data: Gaussian clusters, made block by block.

Array code: no Spark.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from imbal_spark._utils.arrays import Floats, Ints


@dataclass(frozen=True)
class Clusters:
    centres: Floats
    """By class, cluster and feature."""
    counts: Ints
    blocks: int
    seed: int

    def block(self, number: int) -> dict[str, Any]:
        """The rows of one block, in which each class has its share."""
        before = self.counts * number // self.blocks
        rows = self.counts * (number + 1) // self.blocks - before
        random = np.random.default_rng([self.seed, number])
        labels = random.permutation(np.repeat(np.arange(len(rows), dtype=np.int32), rows))
        clusters = random.integers(self.centres.shape[1], size=len(labels))
        values = random.standard_normal((self.centres.shape[2], len(labels))) + self.centres[labels, clusters].T
        features = {f"x{feature}": column for feature, column in enumerate(values)}
        return {"id": before.sum() + np.arange(len(labels)), **features, "label": labels}
