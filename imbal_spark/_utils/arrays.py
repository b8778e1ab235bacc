"""Array types and small idioms that the kernels share.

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


def run_offsets(sizes: Ints) -> Ints:
    """Where each run begins when runs of these sizes are laid end to end."""
    return np.cumsum(sizes) - sizes


def expand_runs(sizes: Ints) -> tuple[Ints, Ints]:
    """For each item of runs of these sizes: its run, and its place in the run."""
    run = np.repeat(np.arange(len(sizes)), sizes)
    return run, np.arange(len(run)) - run_offsets(sizes)[run]


def expand_run_range(ends: Ints, start: int, stop: int) -> tuple[Ints, Ints]:
    """`expand` for the items from `start` up to `stop` only, of runs with these `ends`."""
    first, last = np.searchsorted(ends, [start, stop - 1], side="right")
    begins = np.append(ends[first - 1] if first else 0, ends[first:last])
    run = np.repeat(np.arange(last + 1 - first), np.diff(np.minimum(ends[first : last + 1], stop), prepend=start))
    return run + first, np.arange(start, stop) - begins[run]


def run_starts(*columns: np.ndarray) -> Ints:
    """The items that differ from the one before in any column."""
    is_new = np.zeros(len(columns[0]), bool)
    is_new[:1] = True
    for column in columns:
        is_new[1:] |= column[1:] != column[:-1]
    return np.flatnonzero(is_new)


def batch_by_size(pieces: Iterable[T], size_of: Callable[[T], int], enough: int) -> Iterator[list[T]]:
    """Neighbouring pieces in lists of at least that size, but for the last. Empty pieces are left out."""
    held: list[T] = []
    size = 0
    for piece in filter(size_of, pieces):
        held.append(piece)
        size += size_of(piece)
        if size >= enough:
            yield held
            held, size = [], 0
    if held:
        yield held


def batch_pairs(pairs: Iterable[tuple[Ints, Ints]], enough: int) -> Iterator[tuple[Ints, Ints]]:
    for held in batch_by_size(pairs, lambda pair: len(pair[0]), enough):
        lefts, rights = zip(*held, strict=True)
        yield np.concatenate(lefts), np.concatenate(rights)


def keyed_uniform(keys: Ints, counters: Ints, stream: int) -> Floats:
    """A number in [0, 1) for each key and counter, whichever task or batch asks. The mix is SplitMix64's."""
    state = keys.astype(np.uint64)
    for addend in (np.uint64(0), counters.astype(np.uint64), np.uint64(stream)):
        state = state + addend + np.uint64(0x9E3779B97F4A7C15)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            state = (state ^ (state >> np.uint64(shift))) * np.uint64(factor)
        state ^= state >> np.uint64(31)
    return (state >> np.uint64(11)) * 2.0**-53


def ceil_div(dividend: Any, divisor: Any) -> Any:
    """The quotient rounded up, for integers or arrays of them, without the rounding error of floats."""
    return (dividend + divisor - 1) // divisor
