"""Quotas: how many rows of each group go to each part, and ways to share a whole number out without losing a row.

All arithmetic is on integers and fractions, as floats would now and then miss a count by one. Products of counts are
made of Python's integers (`astype(object)`), which cannot overflow.

Array code: no Spark.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from imbal_spark._utils.arrays import Ints, ceil_div, expand_runs, run_offsets, run_starts

_MAX_DENOMINATOR = 10**7
"""The largest denominator that a user is taken to have meant. With one large enough, any float would be a fraction."""


@dataclass(frozen=True)
class Quotas:
    """Runs of rows, ordered by group. In key order, the next `size[i]` rows of `group[i]` go to `part[i]`.

    A group is given by its position among the `sizes` that the constructors take. No run is empty.
    """

    group: Ints
    part: Ints
    size: Ints

    @classmethod
    def take(cls, sizes: Ints, taken: Ints) -> "Quotas":
        """The first `taken` rows of each group are part 1, and the others are part 0."""
        size = np.column_stack([taken, sizes - taken])
        part_of_column = np.array([1, 0])
        group, column = np.nonzero(size)
        return cls(group, part_of_column[column], size[group, column])

    @classmethod
    def even(cls, sizes: Ints, n_parts: Ints | int, class_of: Ints | None = None) -> "Quotas":
        """Parts that differ by at most one row, both within each group and in all.

        The sizes are those of a round robin over the parts, in which each group goes on where the one before stopped.
        With `class_of`, which is ascending, it starts again at part 0 for each class, and classes may differ in
        `n_parts`.
        """
        parts_per_group = np.broadcast_to(n_parts, sizes.shape)
        earlier_rows = run_offsets(sizes) if class_of is None else _earlier_rows_in_class(sizes, class_of)
        group, turn = expand_runs(np.minimum(sizes, parts_per_group))
        base_size, remainder = np.divmod(sizes[group], parts_per_group[group])
        part = (earlier_rows[group] + turn) % parts_per_group[group]
        return cls(group, part, base_size + (turn < remainder))

    @classmethod
    def by_shares(cls, sizes: Ints, shares: Sequence[Fraction], class_of: Ints) -> "Quotas":
        """Parts with these shares of each class. As in `even`, each group goes on where the one before stopped."""
        earlier_rows = _earlier_rows_in_class(sizes, class_of)
        size = count_per_part(earlier_rows + sizes, shares) - count_per_part(earlier_rows, shares)
        group, part = np.nonzero(size)
        return cls(group, part, size[group, part])

    @classmethod
    def blocks(cls, sizes: Ints, max_rows: int) -> "Quotas":
        """Parts of at most `max_rows` rows. A part's number is the rank of its first row among all groups' rows."""
        group, block = expand_runs(ceil_div(sizes, max_rows))
        size = np.minimum(max_rows, sizes[group] - block * max_rows)
        return cls(group, run_offsets(size), size)

    def up_to(self, last_part: int) -> "Quotas":
        """The same quotas with all later parts joined into `last_part`, which takes fewer cuts."""
        part = np.minimum(self.part, last_part)
        starts = run_starts(self.group, part)
        return Quotas(self.group[starts], part[starts], np.add.reduceat(self.size, starts))


def _earlier_rows_in_class(sizes: Ints, class_of: Ints) -> Ints:
    """For each group, the rows in the groups of its class that come before it."""
    offsets = run_offsets(sizes)
    first_group_of_class = np.searchsorted(class_of, class_of)
    return offsets - offsets[first_group_of_class]


def count_per_part(totals: Ints, shares: Sequence[Fraction]) -> Ints:
    """Divide each of `totals` among parts with these shares. The result has a row for each total.

    The last part gets its share to the nearest item, the one before it gets its share of the rest, and so on. In this
    way no part ever gets fewer items of a larger total.
    """
    counts = np.zeros((len(totals), len(shares)), np.int64)
    remaining = totals.astype(object)
    for part in reversed(range(len(shares))):
        share = shares[part] / sum(shares[: part + 1])
        # This is remaining * share, with halves rounded up.
        taken = (2 * remaining * share.numerator + share.denominator) // (2 * share.denominator)
        counts[:, part] = taken
        remaining = remaining - taken
    return counts


def apportion(total: int, sizes: Ints) -> Ints:
    """Share `total` in proportion to `sizes`, by the largest remainder method. Of equal remainders the earlier wins."""
    sum_of_sizes = int(sizes.sum())
    products = sizes.astype(object) * total
    shares = (products // sum_of_sizes).astype(np.int64)
    remainders = (products % sum_of_sizes).astype(np.int64)
    left_over = total - int(shares.sum())
    largest_first = np.argsort(-remainders, kind="stable")
    shares[largest_first[:left_over]] += 1
    return shares


def apportion_randomly(total: int, sizes: Ints, seed: int) -> Ints:
    """Share `total` in proportion to `sizes`, rounding each share up with the probability of its fractional part.

    This is systematic sampling from a random start, over the sizes in a random order. The largest remainder method
    would always pass over the smallest of many strata.
    """
    random = np.random.default_rng(seed)
    sum_of_sizes = int(sizes.sum())
    order = random.permutation(len(sizes))
    start = int(random.integers(sum_of_sizes))
    cumulative_shares = (np.cumsum(sizes[order]).astype(object) * total + start) // sum_of_sizes
    shares = np.empty_like(sizes)
    shares[order] = np.diff(cumulative_shares.astype(np.int64), prepend=0)
    return shares


def as_fraction(ratio: float) -> Fraction:
    """The fraction that a user meant: 29/100 for 0.29, and 1/3 for the float nearest to it."""
    simple = Fraction(ratio).limit_denominator(_MAX_DENOMINATOR)
    if float(simple) == ratio:
        return simple
    return Fraction(repr(float(ratio)))
