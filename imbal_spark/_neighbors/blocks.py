"""Rows in a pool of blocks, as the methods that use neighbours see them.

A method never holds the rows. It names subsets of them by filters, keeps what it finds out about a row in the `state`
of the row's block, and gets only counts back. Ties go by key, so nothing depends on how the rows are divided among
blocks. A filter, like any function that is given to the pool, may run on an executor.

Array code: no Spark.
"""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np

from imbal_spark._neighbors.points import KeyedPoints, Points, as_positions
from imbal_spark._spark.pool import Message, Pool
from imbal_spark._utils import limits
from imbal_spark._utils.arrays import Bools, Floats, Ints, ceil_div, keyed_uniform, run_offsets, split_by_value

State = Mapping[str, np.ndarray]
"""Arrays by name, each with an entry for each row."""

_IS_DROPPED = "is dropped"

_SAMPLE_STREAM = 2
"""The random numbers that draw samples. They must not be the keys themselves, by which ties are broken."""

_MIN_SAMPLE_ROWS = 1000
"""However wide the rows, a model is fitted to this many."""

_VALUES_BESIDE_FEATURES = 4
"""A row's key, class, group and stratum."""


@dataclass(frozen=True)
class PointBlock(KeyedPoints):
    """Rows of any class. A group is one class in one stratum, and neighbours never cross a stratum."""

    groups: Ints
    strata: Ints
    state: State = field(default_factory=dict)
    """What a method keeps for each row from one pass to the next."""

    @classmethod
    def concatenate(cls, blocks: Sequence["PointBlock"]) -> "PointBlock":
        """One block, sorted by key."""
        names = ("keys", "classes", "groups", "strata")
        arrays = {name: np.concatenate([getattr(block, name) for block in blocks]) for name in names}
        state = {name: np.concatenate([block.state[name] for block in blocks]) for name in blocks[0].state}
        return cls(Points.concatenate([block.points for block in blocks]), **arrays, state=state).sorted_by_key()

    def __getitem__(self, selected: Ints | Bools) -> "PointBlock":
        rows = as_positions(selected)
        state = {name: values[rows] for name, values in self.state.items()}
        return PointBlock(
            self.points[rows], self.keys[rows], self.classes[rows], self.groups[rows], self.strata[rows], state
        )

    def with_state(self, state: State) -> "PointBlock":
        return replace(self, state={**self.state, **state})

    def without_state(self) -> "PointBlock":
        return replace(self, state={})

    @property
    def remains(self) -> Bools:
        """Which rows have not been dropped."""
        return ~self.state.get(_IS_DROPPED, np.zeros(len(self), bool))

    def draw_uniform(self, draw: int = 0) -> Floats:
        """A random number from 0 up to 1 for each row. Each `draw` gives other numbers."""
        return keyed_uniform(self.keys, np.array([draw]), _SAMPLE_STREAM)


RowFilter = Callable[[PointBlock], Bools]


@dataclass(frozen=True)
class RowSubset:
    """Some of the rows. It holds until rows are dropped, or the state that its filter reads is changed."""

    contains: RowFilter
    sizes: Ints
    """How many rows of each group the filter lets through."""

    @property
    def size(self) -> int:
        return int(self.sizes.sum())

    def plus(self, other: "RowSubset") -> "RowSubset":
        """The rows of both subsets, which must be disjoint."""
        filters = (self.contains, other.contains)
        return RowSubset(lambda block: filters[0](block) | filters[1](block), self.sizes + other.sizes)

    def minus(self, part: "RowSubset") -> "RowSubset":
        """The rows that are not in this part of the subset."""
        filters = (self.contains, part.contains)
        return RowSubset(lambda block: filters[0](block) & ~filters[1](block), self.sizes - part.sizes)

    def sample(self, group_shares: Floats | float, draw: int = 0) -> "RowSubset":
        """Each row with this probability, or that of its group. Each `draw` is independent of the others.

        The sizes are only the expected ones, rounded up. They serve to plan a search, but not to drop the rows.
        """
        contains = self.contains

        def is_sampled(block: PointBlock) -> Bools:
            shares = group_shares[block.groups] if isinstance(group_shares, np.ndarray) else group_shares
            return contains(block) & (block.draw_uniform(draw) < shares)

        return RowSubset(is_sampled, np.ceil(self.sizes * np.minimum(1, group_shares)).astype(np.int64))


TaskRunner = Callable[[Callable[[int], Any], int], list[Any]]
"""Takes a function and a number of tasks, and returns what the function gives for each task's number."""


@dataclass(frozen=True)
class Capacity:
    """What decides how rows travel. Nothing but the width may change a result."""

    width: int
    """About how many feature values a row has."""
    closure_values: int
    n_cores: int = 1
    run_on_executors: TaskRunner | None = None
    """Given if all rows are on the driver, so that a long search need not run there."""

    def fits_closure(self, n_rows: int, values_per_row: int = 0) -> bool:
        """Whether so many rows may pass through the driver, with their features or else with `values_per_row`."""
        return n_rows * (values_per_row or self.width + _VALUES_BESIDE_FEATURES) <= self.closure_values

    def limit_sample(self, n_rows: int) -> int:
        """So many rows for the driver to fit a model to, or fewer if they are wide."""
        return min(n_rows, max(_MIN_SAMPLE_ROWS, limits.MODEL_SAMPLE_VALUES // self.width))

    @property
    def block_rows(self) -> int:
        return max(1, min(limits.SEARCH_BLOCK_ROWS, limits.SEARCH_BLOCK_VALUES // self.width))


@dataclass(frozen=True)
class Homes:
    """The addresses at which rows become blocks again after an exchange. They are negative, to leave others free.

    A row's home follows from its key. So a message can reach a row wherever it was, even if a task that was run again
    has divided its rows among other blocks.
    """

    count: int

    def divide(self, keys: Ints) -> Iterator[tuple[int, Ints]]:
        """Each home, with the positions of its keys."""
        return split_by_value(-1 - keys % self.count)

    def send_rows(self, block: PointBlock) -> Iterator[Message]:
        """A home gets its rows in turn 0."""
        return (Message(home, 0, block[rows]) for home, rows in self.divide(block.keys))

    @staticmethod
    def read(messages: Iterable[Message]) -> tuple[PointBlock, Iterator[Any]]:
        """A home's rows, and the contents of its later messages."""
        parts: list[PointBlock] = []
        remaining = iter(messages)
        for message in remaining:
            if message.turn:
                return PointBlock.concatenate(parts), (each.content for each in chain([message], remaining))
            parts.append(message.content)
        return PointBlock.concatenate(parts), iter(())


@dataclass
class BlockedPoints:
    """Rows in a pool of blocks. Classes, strata and groups are named by their numbers, from 0."""

    pool: Pool[PointBlock]
    group_classes: Ints
    group_strata: Ints
    sizes: Ints
    """The rows of each group that have not been dropped."""
    capacity: Capacity
    is_exact: bool = True
    """If not, a search among many rows looks in the nearest cells only."""

    def __post_init__(self) -> None:
        n_cores = self.capacity.n_cores
        self.homes = Homes(n_cores * ceil_div(int(self.sizes.sum()), self.capacity.block_rows * n_cores))

    @property
    def class_sizes(self) -> Ints:
        return np.bincount(self.group_classes, self.sizes).astype(np.int64)

    @property
    def largest_class(self) -> int:
        return int(self.class_sizes.argmax())

    @property
    def smaller_classes(self) -> list[int]:
        """All classes but the largest."""
        return np.delete(np.arange(len(self.class_sizes)), self.largest_class).tolist()

    @property
    def rows(self) -> RowSubset:
        """All rows that have not been dropped. No subset has any others."""
        return RowSubset(lambda block: block.remains, self.sizes)

    def of_classes(self, classes: Sequence[int]) -> RowSubset:
        sizes = np.where(np.isin(self.group_classes, classes), self.sizes, 0)
        return RowSubset(lambda block: np.isin(block.classes, classes) & block.remains, sizes)

    def where(self, condition: RowFilter, within: RowSubset | None = None) -> RowSubset:
        """The rows that meet the condition. One pass counts them."""
        is_within = (within or self.rows).contains

        def contains(block: PointBlock) -> Bools:
            return condition(block) & is_within(block)

        n_groups = len(self.sizes)
        return RowSubset(
            contains, self.add_up(lambda block: np.bincount(block.groups[contains(block)], None, n_groups))
        )

    def flagged(self, name: str) -> RowSubset:
        """The rows whose state of this name is not 0. One pass counts them."""
        return self.where(lambda block: block.state[name] != 0)

    def add_up(self, count: Callable[[PointBlock], np.ndarray]) -> np.ndarray:
        """The sum over all blocks. One pass."""
        return self.pool.reduce(count, operator.add)

    def assign(self, compute: Callable[[PointBlock], State]) -> None:
        """Set parts of the rows' state."""
        self.pool.update(lambda block: block.with_state(compute(block)))

    def drop(self, subset: RowSubset) -> None:
        contains = subset.contains
        self.assign(lambda block: {_IS_DROPPED: contains(block) | ~block.remains})
        self.sizes = self.sizes - subset.sizes

    def divide_groups(self, part_of: Callable[[PointBlock], Ints], n_parts: int) -> None:
        """Make group g into the groups from `g * n_parts` on, by each row's part. One pass counts them."""
        self.pool.update(lambda block: replace(block, groups=block.groups * n_parts + part_of(block)))
        self.group_classes = np.repeat(self.group_classes, n_parts)
        self.group_strata = np.repeat(self.group_strata, n_parts)
        self.sizes = np.repeat(self.sizes, n_parts)
        self.sizes = self.where(lambda block: block.remains).sizes

    def collect_sample(self, subset: RowSubset, max_rows: int) -> PointBlock:
        """About `max_rows` of the subset at most, or fewer if they are wide. The larger classes are cut to one size."""
        max_rows = self.capacity.limit_sample(max_rows)
        class_sizes = np.bincount(self.group_classes, subset.sizes)
        ascending = np.sort(class_sizes)
        rows_per_class = ((max_rows - run_offsets(ascending)) / np.arange(len(ascending), 0, -1)).max()
        return self.collect(subset.sample(rows_per_class / np.maximum(1, class_sizes)[self.group_classes]))

    def collect(self, subset: RowSubset) -> PointBlock:
        """The subset's rows on the driver, without their state. One pass."""
        contains = subset.contains
        return PointBlock.concatenate(self.pool.gather(lambda block: block.without_state()[contains(block)]))
