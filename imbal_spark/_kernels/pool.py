"""Training rows in blocks, for methods that look at all rows between one member and the next.

Nothing here depends on how the rows are divided among blocks: draws go by key, and sums are taken in integers.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Generic, Protocol, TypeVar

import numpy as np

from imbal_spark._kernels.arrays import Bools, Floats, Ints, expand, uniform

T = TypeVar("T")
B = TypeVar("B")

_UNITS = 2.0**36


@dataclass(frozen=True)
class Rows:
    keys: Ints
    x: Floats
    positive: Bools
    weight: Floats
    fold: Ints
    score: Floats
    newest: Floats
    """`score` and `newest` are a method's own state for each row."""

    def __getitem__(self, chosen: np.ndarray) -> "Rows":
        return Rows(*(values[chosen] for values in vars(self).values()))

    @classmethod
    def join(cls, blocks: Sequence["Rows"]) -> "Rows":
        return cls(*map(np.concatenate, zip(*(vars(block).values() for block in blocks), strict=True)))

    def random(self, stream: int) -> Floats:
        return uniform(self.keys, np.zeros(1, np.int64), stream)


class Pool(Protocol[B]):
    def update(self, change: Callable[[B], B]) -> None:
        """Replace each block."""

    def gather(self, look: Callable[[B], T]) -> list[T]:
        """A small result from each block."""

    def reduce(self, look: Callable[[B], T], merge: Callable[[T, T], T]) -> T:
        """One result, merged from those of the blocks in any order."""


@dataclass
class MemoryPool(Generic[B]):
    blocks: list[B]

    def update(self, change: Callable[[B], B]) -> None:
        self.blocks = [change(block) for block in self.blocks]

    def gather(self, look: Callable[[B], T]) -> list[T]:
        return [look(block) for block in self.blocks]

    def reduce(self, look: Callable[[B], T], merge: Callable[[T, T], T]) -> T:
        return reduce(merge, map(look, self.blocks))


def totals(pool: Pool[Rows], strata: int, measure: Callable[[Rows], tuple[Ints, Floats]]) -> tuple[Ints, Floats]:
    """The rows of each stratum, and the sum of a value from 0 to 1. `measure` gives each row's stratum and value."""

    def look(rows: Rows) -> Ints:
        stratum, value = measure(rows)
        sums = np.zeros(strata, np.int64)
        np.add.at(sums, stratum, np.rint(value * _UNITS).astype(np.int64))
        return np.array([np.bincount(stratum, minlength=strata), sums])

    counts, sums = np.sum(pool.gather(look), axis=0, dtype=object)
    return counts.astype(np.int64), sums.astype(float) / _UNITS


def draw(pool: Pool[Rows], stratum_of: Callable[[Rows], Ints], sizes: Ints, wanted: Ints, stream: int) -> Rows:
    """`wanted` random rows of each stratum, whose `sizes` are known. Only a few more than those leave their blocks."""
    share = (wanted + 7 * np.sqrt(wanted) + 20) / np.maximum(sizes, 1)
    rows = Rows.join(pool.gather(lambda block: block[block.random(stream) < share[stratum_of(block)]]))
    strata = stratum_of(rows)
    stratum, place = expand(np.bincount(strata))
    return rows[np.lexsort((rows.keys, rows.random(stream), strata))[place < wanted[stratum]]]
