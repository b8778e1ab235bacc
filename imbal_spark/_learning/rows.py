"""Training rows in blocks, for methods that look at all rows between one member and the next.

Nothing here depends on how the rows are divided among blocks: draws go by key, and sums are taken in integers.

Array code: no Spark.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from imbal_spark._spark.pool import Pool
from imbal_spark._utils.arrays import Bools, Floats, Ints, expand_runs, keyed_uniform

_UNITS = 2.0**36


@dataclass(frozen=True)
class RowBlock:
    keys: Ints
    x: Floats
    positive: Bools
    weight: Floats
    fold: Ints
    score: Floats
    newest: Floats
    """`score` and `newest` are a method's own state for each row."""

    def __getitem__(self, chosen: np.ndarray) -> "RowBlock":
        return RowBlock(*(values[chosen] for values in vars(self).values()))

    @classmethod
    def join(cls, blocks: Sequence["RowBlock"]) -> "RowBlock":
        return cls(*map(np.concatenate, zip(*(vars(block).values() for block in blocks), strict=True)))

    def random(self, stream: int) -> Floats:
        return keyed_uniform(self.keys, np.zeros(1, np.int64), stream)


def totals(
    pool: Pool[RowBlock], strata: int, measure: Callable[[RowBlock], tuple[Ints, Floats]]
) -> tuple[Ints, Floats]:
    """The rows of each stratum, and the sum of a value from 0 to 1. `measure` gives each row's stratum and value."""

    def look(rows: RowBlock) -> Ints:
        stratum, value = measure(rows)
        sums = np.zeros(strata, np.int64)
        np.add.at(sums, stratum, np.rint(value * _UNITS).astype(np.int64))
        return np.array([np.bincount(stratum, minlength=strata), sums])

    counts, sums = np.sum(pool.gather(look), axis=0, dtype=object)
    return counts.astype(np.int64), sums.astype(float) / _UNITS


def draw(
    pool: Pool[RowBlock], stratum_of: Callable[[RowBlock], Ints], sizes: Ints, wanted: Ints, stream: int
) -> RowBlock:
    """`wanted` random rows of each stratum, whose `sizes` are known. Only a few more than those leave their blocks."""
    share = (wanted + 7 * np.sqrt(wanted) + 20) / np.maximum(sizes, 1)
    rows = RowBlock.join(pool.gather(lambda block: block[block.random(stream) < share[stratum_of(block)]]))
    strata = stratum_of(rows)
    stratum, place = expand_runs(np.bincount(strata))
    return rows[np.lexsort((rows.keys, rows.random(stream), strata))[place < wanted[stratum]]]
