"""Dummy columns: columns of 0 and 1 that stand for a category, so that a blend of two rows would mean nothing.

Array code: no Spark.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from imbal_spark._utils.arrays import Bools, Floats, Ints

_ROUNDING = 1e-9
"""Far above the rounding error of a standard deviation near 0.5."""


@dataclass(frozen=True)
class Dummies:
    """The values that a new row takes from its base row. They then make a pattern that a real row has."""

    columns: frozenset[int] = frozenset()
    """Whole feature columns, by their position."""
    slots: Mapping[int, Ints] = field(default_factory=dict)
    """For vector columns, by their position: the indices inside the vector."""


def may_be_binary(median: Floats, std: Floats) -> bool:
    """False only if these statistics, of any sample of a column, rule out that it holds just 0 and 1."""
    return bool(np.isin(median, (0, 0.5, 1)).all() and (std <= 0.5 + _ROUNDING).all())


def find_grouped(set_together: Bools, is_binary: Bools) -> Bools:
    """The binary columns that are never set along with some other one. `set_together[i, j]`: a row has both set.

    The groups themselves are not needed, and cannot be told apart where rare categories of two never happen to meet.
    A column that is never set excludes nothing.
    """
    is_used = is_binary & set_together.diagonal()
    return is_used & (~set_together[:, is_used]).any(axis=1)
