"""Arrays as blocks in memory, on which every route of the neighbour search runs without a JVM."""

from typing import NamedTuple

import numpy as np

from imbal_spark._neighbors.blocks import BlockedPoints, Capacity, PointBlock
from imbal_spark._neighbors.points import Points
from imbal_spark._spark.pool import MemoryPool


class Route(NamedTuple):
    n_blocks: int
    closure_values: int
    n_cores: int


ROUTES = [Route(1, 10**9, 1), Route(4, 1000, 2), Route(3, 0, 3)]
"""Everything fits a closure; only a small class does; nothing does."""


def in_blocks(x, y, route, strata=None, keys=None, exact=True):
    """By default, a row's key is its position."""
    strata = np.zeros_like(y) if strata is None else strata
    keys = np.arange(len(y)) if keys is None else keys
    (group_classes, group_strata), groups = np.unique([y, strata], axis=1, return_inverse=True)
    rows = PointBlock(Points.of(x), keys, y, groups.ravel(), strata)
    parts = np.array_split(np.random.default_rng(0).permutation(len(y)), route.n_blocks)
    capacity = Capacity(x.shape[1], route.closure_values, route.n_cores)
    pool = MemoryPool([rows[part] for part in parts])
    return BlockedPoints(pool, group_classes, group_strata, np.bincount(rows.groups), capacity, exact)
