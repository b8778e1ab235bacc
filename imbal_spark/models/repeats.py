"""Telling copies from rows that are alike by nature, among sets of rows with the same features.

A set is suspect if it has more rows than chance explains. Columns that go together make chance look smaller than it is,
so the labels must bear the suspicion out: copies share their label, while natural repeats often do not. The labels of
all small sets are judged together, and so are those of all large ones, because choosing single sets by their labels
would bias the figures.

Array code: no Spark.
"""

from dataclasses import dataclass

import numpy as np

from imbal_spark._utils.arrays import Bools, Floats, Ints

_EXPLAINED_SHARE = 0.75
"""Chance explains a set if it predicts this share of the set's other rows. Less than all leaves room for noise."""

_EXPLAINED_ROWS = 10
"""It does so too if it predicts this many: a model then learns from several rows, and gains little from one copy."""

_LARGE_SET_ROWS = 8
"""From this size on, a set may well be a natural kind of row, such as all sales of a shop."""

_SMALL_SET_AGREEMENT = 1 / 3
"""Keeping a few natural repeats together costs little, so small sets need little agreement to count as copies."""

_LARGE_SET_AGREEMENT = 0.9
"""Keeping a large natural set on one side would distort the split, so large sets need nearly full agreement."""

_MIN_SETS_WITH_COMMON_FACTOR = 30
"""That this many counts have a common factor happens by chance about once in a billion tables."""

_COMMON_SET_SHARE = 0.01
"""A set with more than this share of a repeated table is a common kind of row, which both sides of a split need."""

_NEGLIGIBLE_SHARE = 0.01
"""So few copies of majority rows move no figure, and no label bears the suspicion out."""


@dataclass(frozen=True)
class Repeats:
    """Sets of rows with the same features. Every field has an entry for each set."""

    keys: Ints
    """The hash of the set's features."""
    sizes: Ints
    minority_rows: Ints

    def __getitem__(self, chosen: np.ndarray) -> "Repeats":
        return Repeats(self.keys[chosen], self.sizes[chosen], self.minority_rows[chosen])


def are_copies(repeats: Repeats, expected_repeats: Floats, n_rows: int, n_minority: int) -> Bools:
    """Which sets are copies of one row, in a table with that many rows and minority rows.

    `expected_repeats` is how many other rows would have each set's features if all columns were independent.
    """
    is_suspect = expected_repeats < np.minimum(_EXPLAINED_SHARE * (repeats.sizes - 1), _EXPLAINED_ROWS)
    is_large = repeats.sizes >= _LARGE_SET_ROWS
    small_agree = _labels_agree(repeats[is_suspect & ~is_large], _SMALL_SET_AGREEMENT)
    large_agree = _labels_agree(repeats[is_suspect & is_large], _LARGE_SET_AGREEMENT)
    # Sets without any minority row cannot tell, and go by the others. If neither kind can, the suspicion stands.
    if small_agree is None:
        small_agree = True if large_agree is None else large_agree
    if large_agree is None:
        large_agree = small_agree
    is_copy = is_suspect & np.where(is_large, large_agree, small_agree)
    if _is_whole_table_repeated(repeats, n_minority):
        is_copy |= repeats.sizes <= _COMMON_SET_SHARE * n_rows

    copies = repeats[is_copy]
    if not copies.minority_rows.any() and copies.sizes.sum() < _NEGLIGIBLE_SHARE * n_rows:
        return np.zeros_like(is_copy)
    return is_copy


def _labels_agree(repeats: Repeats, min_agreement: float) -> bool | None:
    """Whether, on average, that share of a minority row's repeats are of its class. None without such a row."""
    if not repeats.minority_rows.any():
        return None
    agreement = (repeats.minority_rows - 1) / (repeats.sizes - 1)
    return bool(np.average(agreement, weights=repeats.minority_rows) >= min_agreement)


def _is_whole_table_repeated(repeats: Repeats, n_minority: int) -> bool:
    """Whether every minority row stands a multiple of some number of times, as in a table appended to itself."""
    counts = repeats.minority_rows[repeats.minority_rows > 0]
    if len(counts) < _MIN_SETS_WITH_COMMON_FACTOR or counts.sum() != n_minority:
        return False
    return bool(np.gcd.reduce(counts) > 1)
