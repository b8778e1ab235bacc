"""Training rows for tests that need no JVM."""

import numpy as np

from imbal_spark._learning.rows import RowBlock


def make_rows(n=600, seed=0, share=0.3):
    """Five features on very different scales, with missing values. `share` of the rows are positive."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(n, 5)) * [1, 1, 100, 1, 1e-3]
    x[:, 3] = x[:, 3].round()
    margin = x[:, 0] + x[:, 1] * x[:, 3] + random.normal(size=n) / 2
    x[random.random(x.shape) < 0.05] = np.nan
    return RowBlock.of(
        keys=random.integers(2**63, size=n),
        x=x,
        class_index=(margin > np.quantile(margin, 1 - share)).astype(int),
        weight=np.ones(n),
        fold=np.zeros(n, int),
        majority_index=int(share > 0.5),
    )
