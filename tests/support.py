"""Helpers that several test files share."""

from collections import Counter

import numpy as np


def bag(df, *columns):
    """The rows as a multiset. `repr` tells NaN from null and -0.0 from 0.0."""
    return Counter(repr(tuple(row)) for row in (df.select(*columns) if columns else df).collect())


def count_by(df, *columns):
    rows = df.groupBy(*columns).count().collect()
    return {row[0] if len(columns) == 1 else tuple(row[:-1]): row[-1] for row in rows}


def classes(spark, sizes):
    """Distinct rows with two features, `sizes[i]` of them in class i."""
    ends = np.cumsum(sizes)
    label = " + ".join(f"IF(id >= {end}, 1, 0)" for end in ends)
    return spark.range(ends[-1]).selectExpr("id", "sin(id) AS x", "cos(id * 3) AS y", f"{label} AS label")


def brute_force(squared_distances, k):
    """Each row's k nearest other rows, ties to the lower index."""
    distances = squared_distances.copy()
    np.fill_diagonal(distances, np.inf)
    return np.argsort(distances, axis=1, kind="stable")[:, :k]


def pairwise(values):
    return np.array([((values - row) ** 2).sum(axis=1) for row in values])
