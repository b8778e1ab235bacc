"""Telling copies from rows that are alike by nature, among rows with the same features.

Array code: no Spark.
"""

from dataclasses import dataclass

import numpy as np

from imbal_spark._utils.arrays import Bools, Floats, Ints

# Chance explains a repeat if it predicts this share of the other rows with those features,
_EXPLAINED_SHARE = 0.75
# or this many: a model then learns from several independent rows, and gains little from one copy.
_EXPLAINED_ROWS = 10
# Copies share their label, while natural repeats often do not. Keeping a few natural repeats together costs little,
# so small sets need little agreement to count as copies. Large sets, such as all sales of a shop, need nearly full.
_LARGE_SET = 8
_AGREEMENT_OF_SMALL_SETS = 1 / 3
_AGREEMENT_OF_LARGE_SETS = 0.9
# That this many counts have a common factor happens by chance once in a billion tables.
_SETS_WITH_A_COMMON_FACTOR = 30
# A set with more than this share of a repeated table is a common kind of row, which both sides of a split need.
_COMMON_SHARE = 0.01
# So few copies of majority rows move no figure, and no label bears the suspicion out.
_NEGLIGIBLE_SHARE = 0.01


@dataclass(frozen=True)
class Repeats:
    """Sets of rows with the same features: each set's hash, its rows, and its rows of the minority class."""

    keys: Ints
    sizes: Ints
    minority: Ints

    def __getitem__(self, chosen: np.ndarray) -> "Repeats":
        return Repeats(self.keys[chosen], self.sizes[chosen], self.minority[chosen])


def are_copies(repeats: Repeats, expected_others: Floats, rows: int, minority_rows: int) -> Bools:
    """Which sets are copies of one row, in a table with that many rows.

    `expected_others` is how many other rows chance would give each set's features, if every column were drawn by
    itself. Columns that go together make it too low, so labels must bear the suspicion out. They are asked of all
    small sets together, and all large ones: a choice of single sets by their labels would bias the figures.
    """
    is_suspect = expected_others < np.minimum(_EXPLAINED_SHARE * (repeats.sizes - 1), _EXPLAINED_ROWS)
    is_large = repeats.sizes >= _LARGE_SET
    small_agree = _labels_agree(repeats[is_suspect & ~is_large], _AGREEMENT_OF_SMALL_SETS)
    large_agree = _labels_agree(repeats[is_suspect & is_large], _AGREEMENT_OF_LARGE_SETS)
    # Sets without any minority row cannot tell, and go by the others.
    if small_agree is None:
        small_agree = large_agree is not False
    if large_agree is None:
        large_agree = small_agree
    is_copy = is_suspect & np.where(is_large, large_agree, small_agree)
    if _is_repeated_whole(repeats, minority_rows):
        is_copy |= repeats.sizes <= _COMMON_SHARE * rows
    is_negligible = not repeats.minority[is_copy].any() and repeats.sizes[is_copy].sum() < _NEGLIGIBLE_SHARE * rows
    return is_copy & (not is_negligible)


def _labels_agree(repeats: Repeats, least: float) -> bool | None:
    """Whether at least that share of a minority row's repeats are of its class. None without such a row."""
    if not repeats.minority.any():
        return None
    return bool(np.average((repeats.minority - 1) / (repeats.sizes - 1), weights=repeats.minority) >= least)


def _is_repeated_whole(repeats: Repeats, minority_rows: int) -> bool:
    """Whether every minority row stands a multiple of times, as in a table that was appended to itself."""
    counts = repeats.minority[repeats.minority > 0]
    return bool(
        len(counts) >= _SETS_WITH_A_COMMON_FACTOR and counts.sum() == minority_rows and np.gcd.reduce(counts) > 1
    )
