"""Target statistics: a category of any size as a few numbers (Micci-Barreca, 2001).

A level, or a pair of levels of two categories, becomes the smoothed log-odds of each class among its rows, and how
common it is. If a training row's own label went into those numbers, a model would read it back. So the training rows
are divided into *blocks*, and a row's numbers come from other blocks alone:

- Blocks are folds, and a row sees all folds but its own. If its member holds a fold out, it does not see that one
  either: from the other rows' numbers, a tree could work out a common level's labels in that fold.
- With a time column they are periods, and a row sees the earlier ones. It then also gets the log-odds in which recent
  periods count for more, because fraud moves on from one merchant to the next.

A new row sees all blocks. Levels are known by their hashes, so a model holds no customer's or merchant's id.

Array code: no Spark.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from imbal_spark._utils.arrays import Floats, Ints, run_starts

N_FOLD_BLOCKS = 5
"""A training row then sees four fifths of what a new row sees. More blocks would take more memory for little gain."""

N_PERIODS = 10
"""A tenth of the rows sees no earlier period. More periods were no more accurate, and take more memory."""

NO_BLOCK = N_PERIODS
"""The block of a row that was not counted. It comes after all others, so the row sees them all."""

_BLOCK_SLOTS = NO_BLOCK + 1

_HALF_LIFE_PERIODS = 2
"""In the recent log-odds, a row counts half after a fifth of the training rows."""

_SMOOTHING_ROWS = 10
"""Each level gets this many more rows at the overall class shares, so that a few rows cannot decide its log-odds."""

_PAIR_MULTIPLIER = 0x9E3779B97F4A7C15
"""Any large odd number would do to mix two hashes. Saved models depend on this one."""

CELL = np.dtype([("table", "<i2"), ("key", "<i8"), ("block", "<i1"), ("class_index", "<i2"), ("rows", "<i8")])
"""The rows of one class and block that have one level. `table` is the position of the category or pair."""


def combine_keys(level_hashes: Sequence[Ints]) -> Ints:
    """The key of a level, which is its hash, or that of a pair of levels."""
    keys = level_hashes[0].astype(np.uint64)
    for hashes in level_hashes[1:]:
        keys = keys * np.uint64(_PAIR_MULTIPLIER) + hashes.astype(np.uint64)
    return keys.astype(np.int64)


def merge_cells(cells: np.ndarray) -> np.ndarray:
    """Sort cells, and add up those that differ only in their rows."""
    identity = ["table", "key", "block", "class_index"]
    cells = cells[np.lexsort([cells[name] for name in reversed(identity)])]
    starts = run_starts(*(cells[name] for name in identity))
    merged = cells[starts]
    if len(starts):
        merged["rows"] = np.add.reduceat(cells["rows"], starts)
    return merged


def find_keys(known_keys: Ints, keys: Ints) -> Ints:
    """The position of each key among the sorted `known_keys`, or their number if it is not one of them."""
    positions = np.searchsorted(known_keys, keys)
    is_known = positions < len(known_keys)
    is_known[is_known] = known_keys[positions[is_known]] == keys[is_known]
    return np.where(is_known, positions, len(known_keys))


@dataclass(frozen=True, eq=False)
class LevelTable:
    """The numbers of each level of a category or a pair, as a fitted model keeps them."""

    inputs: tuple[int, ...]
    """The positions of its one or two categories among the model's features."""
    keys: Ints
    """In ascending order."""
    values: np.ndarray
    """A row for each key, of float32 in a model. A level without a key gets zeros."""

    @property
    def width(self) -> int:
        return self.values.shape[1]

    def look_up(self, keys: Ints, blocks: Ints | None, held_out: int = NO_BLOCK) -> Floats:
        positions = find_keys(self.keys, keys)
        is_known = positions < len(self.keys)
        values = np.zeros((len(keys), self.width))
        values[is_known] = self.values[positions[is_known]]
        return values

    def for_new_rows(self) -> "LevelTable":
        return self


@dataclass(frozen=True, eq=False)
class LevelCounts:
    """The rows of each level by block and class, from which the training rows get their numbers."""

    inputs: tuple[int, ...]
    keys: Ints
    slots: Ints
    """Each pair of a level and a block that has rows, as `level * _BLOCK_SLOTS + block`, in ascending order."""
    counts: Ints
    """A row for each slot, and a column for each class."""
    block_counts: Ints
    """A row for each block, and a column for each class. It includes the levels that were too rare to keep."""
    is_ordered: bool
    """Whether the blocks are periods."""

    @classmethod
    def from_cells(
        cls, inputs: tuple[int, ...], cells: np.ndarray, block_counts: Ints, *, is_ordered: bool
    ) -> "LevelCounts":
        keys, levels = np.unique(cells["key"], return_inverse=True)
        slots, slot_of_cell = np.unique(levels * _BLOCK_SLOTS + cells["block"], return_inverse=True)
        counts = np.zeros((len(slots), block_counts.shape[1]), np.int64)
        np.add.at(counts, (slot_of_cell, cells["class_index"]), cells["rows"])
        return cls(inputs, keys, slots, counts, block_counts, is_ordered)

    @property
    def width(self) -> int:
        n_log_odds = self.block_counts.shape[1] - 1
        return 1 + n_log_odds * (2 if self.is_ordered else 1)

    def look_up(self, keys: Ints, blocks: Ints | None, held_out: int = NO_BLOCK) -> Floats:
        """The numbers of rows with these keys, each from the blocks that its own may see.

        `held_out` is a fold that no row sees. It has no effect on periods.
        """
        blocks = np.full(len(keys), NO_BLOCK) if blocks is None else blocks
        first_slots = find_keys(self.keys, keys) * _BLOCK_SLOTS
        start, before_own, after_own, end = (
            np.searchsorted(self.slots, first_slots + offset) for offset in (0, blocks, blocks + 1, _BLOCK_SLOTS)
        )
        running = self._running_counts
        counts = running[before_own] - running[start]
        if not self.is_ordered:
            before_held_out, after_held_out = (np.searchsorted(self.slots, first_slots + held_out + n) for n in (0, 1))
            counts += running[end] - running[after_own]
            counts -= (running[after_held_out] - running[before_held_out]) * (blocks != held_out)[:, None]

        seen = self._visible_blocks(held_out) @ self.block_counts
        priors = ((seen + 1) / (seen + 1).sum(axis=1, keepdims=True))[blocks]  # the 1 is for a block that sees no row
        # Counts are scaled up to all rows, so that they mean the same however many blocks a row sees.
        scale = self.block_counts.sum() / np.maximum(seen.sum(axis=1), 1)
        columns = [np.log1p(counts.sum(axis=1) * scale[blocks]), _log_odds_ratios(counts, priors)]
        if self.is_ordered:
            growing = self._running_growing_counts
            recent_counts = (growing[before_own] - growing[start]) / _growth(self._newest_seen_block()[blocks])[:, None]
            columns.append(_log_odds_ratios(recent_counts, priors))
        return np.column_stack(columns).astype(np.float32).astype(float)

    def for_new_rows(self) -> LevelTable:
        return LevelTable(self.inputs, self.keys, self.look_up(self.keys, None).astype(np.float32))

    def count_repeated_rows(self) -> int:
        """The rows whose level another row has too."""
        sizes = self._level_counts().sum(axis=1)
        return int(sizes[sizes > 1].sum())

    def information(self) -> float:
        """How much the levels tell of the class: the gain in log-likelihood if each row is predicted by the others."""
        counts = self._level_counts()
        priors = self.block_counts.sum(axis=0) / self.block_counts.sum()
        other_rows = counts.sum(axis=1, keepdims=True) - 1
        predicted = (np.maximum(counts - 1, 0) + _SMOOTHING_ROWS * priors) / (other_rows + _SMOOTHING_ROWS)
        return float((counts * np.log(predicted / priors)).sum())

    def _level_counts(self) -> Ints:
        level_starts = np.searchsorted(self.slots, np.arange(len(self.keys) + 1) * _BLOCK_SLOTS)
        return np.diff(_running_sums(self.counts)[level_starts], axis=0)

    def _visible_blocks(self, held_out: int = NO_BLOCK) -> Ints:
        """A row for each block, with a 1 for each block that it sees."""
        own, other = np.indices((_BLOCK_SLOTS, len(self.block_counts)))
        return (other < own if self.is_ordered else (other != own) & (other != held_out)).astype(np.int64)

    def _newest_seen_block(self) -> Ints:
        """For each block, the last earlier one that has rows. Many equal times can leave a period empty."""
        filled = np.where(self.block_counts.any(axis=1), np.arange(len(self.block_counts)), 0)
        return (self._visible_blocks() * filled).max(axis=1)

    @cached_property
    def _running_counts(self) -> Ints:
        return _running_sums(self.counts)

    @cached_property
    def _running_growing_counts(self) -> Ints:
        return _running_sums(self.counts * _growth(self.slots % _BLOCK_SLOTS)[:, None])

    def __getstate__(self) -> dict[str, object]:
        """The running sums are as large as the counts, and quick to make again."""
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}


def _growth(blocks: Ints) -> Ints:
    """A period's weight. It is a whole number, so that a sum holds no trace of the terms that were taken out again."""
    return np.rint(1000 * 2 ** (blocks / _HALF_LIFE_PERIODS)).astype(np.int64)


def _running_sums(values: Ints) -> Ints:
    """The sum of the rows before each row, and then that of all."""
    return np.cumsum(np.vstack([np.zeros((1, values.shape[1]), np.int64), values]), axis=0)


def _log_odds_ratios(counts: np.ndarray, priors: Floats) -> Floats:
    """The smoothed log-odds of each class but the first, less those of its prior. They are 0 without any rows."""
    rest = counts.sum(axis=1, keepdims=True) - counts
    ratios = np.log1p(counts / (_SMOOTHING_ROWS * priors)) - np.log1p(rest / (_SMOOTHING_ROWS * (1 - priors)))
    return ratios[:, 1:]
