"""Training rows as arrays, and sums and random draws over a pool of such blocks.

No result depends on how the rows are divided among blocks: draws go by key, and sums are taken in integers.

Array code: no Spark.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from imbal_spark._spark.pool import Pool
from imbal_spark._utils.arrays import Bools, Floats, Ints, Matrix, expand_runs, keyed_uniform

_FIXED_POINT_SCALE = 2.0**36
"""Values from 0 to 1 are summed as multiples of 2**-36. A long then holds the sum of a block of 2**27 rows."""

_SPARE_DEVIATIONS = 7
"""A draw first picks rows independently, this many standard deviations more than it wants, so as not to fall short."""

_SPARE_ROWS = 20
"""It picks these too, because the normal approximation fails for a draw of few rows."""


@dataclass(frozen=True)
class RowBlock:
    """Training rows. Every field has an entry for each row."""

    keys: Ints
    """Hashes that do not depend on partitioning. Every random choice about a row derives from its key."""
    x: Matrix
    class_index: Ints
    """Of two classes, the positive one is 1."""
    is_majority: Bools
    weight: Floats
    fold: Ints
    score: Floats
    """What a sequential method has summed up for the row over its rounds; bagging has its own use for it."""
    is_misclassified: Bools
    """For boosting: whether the newest member is wrong on the row."""

    @classmethod
    def of(
        cls, *, keys: Ints, x: Matrix, class_index: Ints, weight: Floats, fold: Ints, majority_index: int
    ) -> "RowBlock":
        """Rows that no member has scored yet."""
        return cls(
            keys=keys,
            x=x,
            class_index=class_index,
            is_majority=class_index == majority_index,
            weight=weight,
            fold=fold,
            score=np.zeros(len(keys)),
            is_misclassified=np.zeros(len(keys), bool),
        )

    @classmethod
    def concatenate(cls, blocks: Sequence["RowBlock"]) -> "RowBlock":
        return cls(**{name: _stack([getattr(block, name) for block in blocks]) for name in vars(blocks[0])})

    @property
    def positive(self) -> Bools:
        return self.class_index == 1

    def against_rest(self, class_index: int) -> "RowBlock":
        """The same rows in two classes, of which this one is the positive."""
        return replace(self, class_index=(self.class_index == class_index).astype(np.int64))

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, chosen: np.ndarray) -> "RowBlock":
        return RowBlock(**{name: values[chosen] for name, values in vars(self).items()})

    def uniform(self, stream: int) -> Floats:
        """A random number from 0 to 1 for each row. Different streams are independent."""
        return keyed_uniform(self.keys, np.zeros(1, np.int64), stream)


def _stack(parts: Sequence[Matrix]) -> Matrix:
    return sparse.vstack(parts, format="csr") if sparse.issparse(parts[0]) else np.concatenate(parts)


StratumOf = Callable[[RowBlock], Ints]
"""A function that gives each row the number of its stratum, from 0."""


class StratumTotals(NamedTuple):
    sizes: Ints
    sums: Floats


def sum_by_stratum(
    pool: Pool[RowBlock], n_strata: int, stratum_of: StratumOf, value_of: Callable[[RowBlock], Floats]
) -> StratumTotals:
    """Count the rows of each stratum, and sum a value from 0 to 1 over them. One pass over the pool."""

    def block_totals(rows: RowBlock) -> Ints:
        strata = stratum_of(rows)
        sums = np.zeros(n_strata, np.int64)
        np.add.at(sums, strata, np.rint(value_of(rows) * _FIXED_POINT_SCALE).astype(np.int64))
        return np.array([np.bincount(strata, minlength=n_strata), sums])

    sizes, sums = np.sum(pool.gather(block_totals), axis=0, dtype=object)  # Python's integers cannot overflow.
    return StratumTotals(sizes.astype(np.int64), sums.astype(float) / _FIXED_POINT_SCALE)


@dataclass(frozen=True)
class Draw:
    """A draw of `wanted` random rows from each stratum, whose `sizes` are known.

    The rows with the lowest random numbers are drawn. Only the `candidates`, which are a few more, leave their blocks.
    """

    stratum_of: StratumOf
    sizes: Ints
    wanted: Ints
    stream: int

    def candidates(self, rows: RowBlock) -> RowBlock:
        spare = _SPARE_DEVIATIONS * np.sqrt(self.wanted) + _SPARE_ROWS
        candidate_share = (self.wanted + spare) / np.maximum(self.sizes, 1)
        return rows[rows.uniform(self.stream) < candidate_share[self.stratum_of(rows)]]

    def choose(self, candidates_of_blocks: Sequence[RowBlock]) -> RowBlock:
        candidates = RowBlock.concatenate(candidates_of_blocks)
        strata = self.stratum_of(candidates)
        order = np.lexsort((candidates.keys, candidates.uniform(self.stream), strata))
        sorted_strata, rank_in_stratum = expand_runs(np.bincount(strata))
        return candidates[order[rank_in_stratum < self.wanted[sorted_strata]]]
