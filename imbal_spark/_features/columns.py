"""Feature columns in memory, as a UDF decodes them.

Array code: no Spark.
"""

import hashlib
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from imbal_spark._utils.arrays import Bools, Floats, Ints

FeatureKind = Literal["number", "array", "vector", "category", "time"]

_BITS_DROPPED = 11
"""Of a 64-bit hash. The 53 that remain are held exactly by a double too."""


@dataclass(frozen=True)
class Numbers:
    """One number a row, or a matrix for a column of arrays. NaN is a missing value."""

    values: Floats
    is_integer: bool
    """Whether the column's type holds whole numbers only."""


@dataclass(frozen=True)
class Vectors:
    """One ML vector a row. All are held in one sparse matrix, whichever form they have in Spark."""

    values: sparse.csr_matrix
    is_sparse: Bools
    is_null: Bools

    @property
    def is_dense(self) -> Bools:
        return ~self.is_sparse & ~self.is_null


@dataclass(frozen=True)
class Categories:
    """One category a row. `codes` are positions in `names`, whose last entry is None for the missing code -1."""

    codes: Ints
    names: NDArray[np.object_]

    def hashes(self) -> Ints:
        """A number for each row's category. Unlike its code, it is the same in every batch."""
        digests = b"".join(hashlib.blake2b(str(name).encode(), digest_size=8).digest() for name in self.names)
        return (np.frombuffer(digests, "<i8") >> _BITS_DROPPED)[self.codes]


FeatureColumn = Numbers | Vectors | Categories
