"""Array types, and small operations on arrays that several packages need.

A run is a stretch of successive items that belong together, such as the rows of one class in a sorted array.

Array code: no Spark.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Matrix = Any
"""A matrix of features: an array of floats, or SciPy's CSR matrix, which has no type hints."""

_SPLITMIX_INCREMENT = 0x9E3779B97F4A7C15
"""The step of the SplitMix64 generator: 2**64 divided by the golden ratio."""

_SPLITMIX_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))
"""The shift and the multiplier of each round of SplitMix64's mixing function."""

_SPLITMIX_FINAL_SHIFT = 31
"""The shift that ends SplitMix64's mixing function."""

_DOUBLE_BITS = 53
"""The bits of precision of a float64. A fraction with more could round up to 1."""


def ceil_div(dividend: Any, divisor: Any) -> Any:
    """The quotient rounded up, for integers or arrays of them, without the rounding error of floats."""
    return (dividend + divisor - 1) // divisor


def true_cells(mask: Bools) -> tuple[Ints, Ints]:
    """The rows and the columns of a matrix's true cells: `np.nonzero`, but quicker where few are true."""
    return np.divmod(np.flatnonzero(mask), max(1, mask.shape[1]))


def run_offsets(sizes: Ints) -> Ints:
    """Where each run begins when runs of these sizes are laid end to end. The sizes [2, 0, 3] give [0, 2, 2]."""
    return np.cumsum(sizes) - sizes


def expand_runs(sizes: Ints) -> tuple[Ints, Ints]:
    """For each item of runs of these sizes, the number of its run and its position in that run.

    The sizes [2, 0, 3] give the runs [0, 0, 2, 2, 2] and the positions [0, 1, 0, 1, 2].
    """
    runs = np.repeat(np.arange(len(sizes)), sizes)
    positions = np.arange(len(runs)) - run_offsets(sizes)[runs]
    return runs, positions


def expand_run_range(ends: Ints, start: int, stop: int) -> tuple[Ints, Ints]:
    """The part `[start:stop]` of what `expand_runs` gives, without making the rest. `ends` are the cumulative sizes."""
    first_run, last_run = np.searchsorted(ends, [start, stop - 1], side="right")
    first_offset = ends[first_run - 1] if first_run > 0 else 0
    offsets = np.append(first_offset, ends[first_run:last_run])
    ends_in_range = np.minimum(ends[first_run : last_run + 1], stop)
    sizes_in_range = np.diff(ends_in_range, prepend=start)

    runs_from_first = np.repeat(np.arange(len(sizes_in_range)), sizes_in_range)
    positions = np.arange(start, stop) - offsets[runs_from_first]
    return first_run + runs_from_first, positions


def run_starts(*columns: np.ndarray) -> Ints:
    """Where each run of equal items begins. Items are equal if they are so in all columns. [7, 7, 9] gives [0, 2]."""
    is_start = np.zeros(len(columns[0]), bool)
    is_start[:1] = True
    for column in columns:
        is_start[1:] |= column[1:] != column[:-1]
    return np.flatnonzero(is_start)


def split_by_value(values: Ints) -> Iterator[tuple[int, Ints]]:
    """Each distinct value with its positions, both in ascending order. [7, 5, 7] gives (5, [1]) and (7, [0, 2])."""
    order = np.argsort(values, kind="stable")
    starts = run_starts(values[order])
    return zip(values[order[starts]].tolist(), np.split(order, starts[1:]), strict=False)


def batch_by_size(items: Iterable[T], size_of: Callable[[T], int], min_size: int) -> Iterator[list[T]]:
    """Gather successive items in lists whose sizes add up to `min_size` or more. Only the last list may have less.

    Items of size 0 are left out.
    """
    batch: list[T] = []
    batch_size = 0
    for item in items:
        size = size_of(item)
        if size == 0:
            continue
        batch.append(item)
        batch_size += size
        if batch_size >= min_size:
            yield batch
            batch = []
            batch_size = 0
    if batch:
        yield batch


def batch_pairs(pairs: Iterable[tuple[Ints, Ints]], min_size: int) -> Iterator[tuple[Ints, Ints]]:
    """Concatenate successive pairs of aligned arrays until they have `min_size` items or more, or none are left."""
    for batch in batch_by_size(pairs, lambda pair: len(pair[0]), min_size):
        lefts, rights = zip(*batch, strict=True)
        yield np.concatenate(lefts), np.concatenate(rights)


def keyed_uniform(keys: Ints, counters: Ints, stream: int) -> Floats:
    """A uniform random number in [0, 1) for each key and counter.

    The number is a hash of the key, the counter and the stream, so it is the same whichever task or batch asks for it.
    Different streams give independent numbers for the same keys and counters.
    """
    state = _splitmix64(keys.astype(np.uint64))
    state = _splitmix64(state + counters.astype(np.uint64))
    state = _splitmix64(state + np.uint64(stream))
    top_bits = state >> np.uint64(64 - _DOUBLE_BITS)
    return top_bits * 2.0**-_DOUBLE_BITS


def _splitmix64(state: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """One step of the SplitMix64 generator of Steele, Lea and Flood (2014). The arithmetic wraps around."""
    state = state + np.uint64(_SPLITMIX_INCREMENT)
    for shift, multiplier in _SPLITMIX_ROUNDS:
        state = (state ^ (state >> np.uint64(shift))) * np.uint64(multiplier)
    return state ^ (state >> np.uint64(_SPLITMIX_FINAL_SHIFT))
