"""How many rows of each group go to each part.

Array code: no Spark.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from imbal_spark._utils.arrays import Ints, expand_runs, run_offsets, run_starts


@dataclass(frozen=True)
class Quotas:
    """Runs, ordered by group: the next `size[i]` rows of `group[i]` go to `part[i]`. No run is empty."""

    group: Ints
    part: Ints
    size: Ints

    @classmethod
    def take(cls, sizes: Ints, taken: Ints) -> "Quotas":
        """`taken` rows of each group are part 1, and the others part 0."""
        size = np.column_stack([taken, sizes - taken]).ravel()
        runs = np.flatnonzero(size)
        return cls(runs // 2, 1 - runs % 2, size[runs])

    @classmethod
    def even(cls, sizes: Ints, parts: Ints | int, deck: Ints | None = None) -> "Quotas":
        """Deal each group like cards, the next group going on where the last one stopped.

        Parts then differ by at most one row, within a group and in all. `deck` is ascending, and starts the deal
        anew at part 0 wherever it changes.
        """
        hands, dealt = np.broadcast_to(parts, sizes.shape), run_offsets(sizes)
        if deck is not None:
            dealt = dealt - dealt[np.searchsorted(deck, deck)]
        group, turn = expand_runs(np.minimum(sizes, hands))
        size = sizes[group] // hands[group] + (turn < sizes[group] % hands[group])
        return cls(group, (dealt[group] + turn) % hands[group], size)

    @classmethod
    def by_shares(cls, sizes: Ints, shares: Sequence[Fraction], deck: Ints) -> "Quotas":
        """Like `even`, for parts of unequal shares."""
        dealt = run_offsets(sizes) - run_offsets(sizes)[np.searchsorted(deck, deck)]
        size = count_per_part(dealt + sizes, shares) - count_per_part(dealt, shares)
        group, part = np.nonzero(size)
        return cls(group, part, size[group, part])

    @classmethod
    def blocks(cls, sizes: Ints, most: int) -> "Quotas":
        """Parts of at most `most` rows, each named by the rank of its first row among all groups' rows."""
        group, block = expand_runs(-(-sizes // most))
        size = np.minimum(most, sizes[group] - block * most)
        return cls(group, run_offsets(size), size)

    def up_to(self, parts: int) -> "Quotas":
        """The same runs, with all parts from `parts` on joined into that one, which takes fewer cuts."""
        part = np.minimum(self.part, parts)
        first = run_starts(self.group, part)
        return Quotas(self.group[first], part[first], np.add.reduceat(self.size, first))


def count_per_part(dealt: Ints, shares: Sequence[Fraction]) -> Ints:
    """How many items each part has once that many are dealt, a row for each number. No part ever loses one.

    The last part gets its share to the nearest item, the one before it its share of the rest, and so on.
    """
    counts = np.zeros((len(dealt), len(shares)), np.int64)
    left = dealt.astype(object)  # Python's integers cannot overflow
    for part in reversed(range(len(shares))):
        share = shares[part] / sum(shares[: part + 1])
        taken = (2 * left * share.numerator + share.denominator) // (2 * share.denominator)
        counts[:, part] = taken
        left = left - taken
    return counts


def apportion(total: int, sizes: Ints) -> Ints:
    """Share `total` in proportion to `sizes`, by largest remainder. Of equal remainders the earlier wins."""
    whole = int(sizes.sum())
    products = sizes.astype(object) * total  # Python's integers cannot overflow
    shares, remainders = (products // whole).astype(np.int64), (products % whole).astype(np.int64)
    shares[np.argsort(-remainders, kind="stable")[: total - int(shares.sum())]] += 1
    return shares


def share_fairly(total: int, sizes: Ints, seed: int) -> Ints:
    """Share `total` in proportion to `sizes`, rounding each share up with the chance of its fraction.

    Largest remainders would always pass over the smallest of many strata.
    """
    random, whole = np.random.default_rng(seed), int(sizes.sum())
    order, shares = random.permutation(len(sizes)), np.empty_like(sizes)
    marks = (np.cumsum(sizes[order]).astype(object) * total + int(random.integers(whole))) // whole
    shares[order] = np.diff(marks.astype(np.int64), prepend=0)
    return shares


def as_fraction(ratio: float) -> Fraction:
    """The fraction that a user meant: 29/100 for 0.29, and 1/3 for 1/3."""
    simple = Fraction(ratio).limit_denominator(10**7)
    return simple if float(simple) == ratio else Fraction(repr(float(ratio)))
