"""Which rows the cleaning methods drop, and which NearMiss keeps. Each gives their keys and their groups."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from imbal_spark._neighbors.space import Filter, Space, Spots, find, of_classes, with_keys
from imbal_spark._utils.arrays import Bools, Floats, Ints

Chosen = tuple[Ints, Ints]


def tomek_links(space: Space, classes: Sequence[int]) -> Chosen:
    """The ends in `classes` of pairs of different classes that are each other's nearest.

    One end is outside the largest class, so the search starts there.
    """
    smaller, ends = _all_but_largest(space), []
    for spots, found in space.search(of_classes(smaller), int(space.sizes[smaller].sum()), 1):
        is_foreign = found.foreign(spots.classes)[:, 0]
        spots, partner = spots[is_foreign], found.keys[is_foreign, 0]
        partners = np.unique(partner)
        for others, theirs in space.search(with_keys(partners), len(partners), 1):
            other = np.minimum(np.searchsorted(others.keys, partner), len(others) - 1)
            is_link = (others.keys[other] == partner) & (theirs.keys[other, 0] == spots.keys)
            ends += [_ids(end, of_classes(classes)(end)) for end in (spots[is_link], others[other[is_link]])]
    keys, groups = _joined(ends)
    keys, first = np.unique(keys, return_index=True)  # a link between two smaller classes is found from both ends
    return keys, groups[first]


def edited(space: Space, classes: Sequence[int], k: int, by_mode: bool) -> Chosen:
    """The rows of `classes` with another class among their k nearest or, `by_mode`, as the commonest there."""
    largest, others = int(space.sizes.argmax()), int(space.sizes.sum() - space.sizes.max())
    chosen, rows = of_classes(classes), int(space.sizes[list(classes)].sum())
    if largest in classes and 2 * k * others < space.sizes[largest]:
        is_suspect, suspects = _screen(space, largest, k // 2 + 1 if by_mode else k)
        smaller = [each for each in classes if each != largest]
        chosen, rows = partial(_either, of_classes(smaller), is_suspect), suspects + int(space.sizes[smaller].sum())
    dropped = []
    for spots, found in space.search(chosen, rows, k):
        is_outvoted = found.foreign(spots.classes).sum(axis=1) > 0
        if by_mode:
            votes = (found.classes[:, :, None] == found.classes[:, None, :]).sum(axis=2) * (found.keys >= 0)
            lowest_mode = np.where(votes == votes.max(axis=1, keepdims=True), found.classes, len(space.sizes))
            is_outvoted &= lowest_mode.min(axis=1) != spots.classes
        dropped.append(_ids(spots, is_outvoted))
    return _joined(dropped)


def near_miss(
    space: Space, classes: Sequence[int], minority: int, wanted: Ints, version: int, k: int, shortlist: int
) -> Chosen:
    """`wanted` rows of each group of `classes`, by their distances to the minority (Mani and Zhang, 2003)."""
    chosen, rows = of_classes(classes), int(space.sizes[list(classes)].sum())
    if version == 3:
        searches = (
            space.search(of_classes([minority]), space.sizes[minority], shortlist, of_classes([each]))
            for each in classes
        )
        keys = np.unique(np.concatenate([found.keys.ravel() for search in searches for _, found in search]))
        chosen, rows = with_keys(keys), len(keys)
    space.measure(chosen, rows, [minority], k, farthest=version == 2)

    def score(block: Spots) -> Floats:
        total = np.sqrt(np.abs(np.where(np.isinf(block.state), 0, block.state))).sum(axis=1)
        return np.where(chosen(block), -total if version == 3 else total, np.nan)

    return space.lowest(score, wanted)


def _screen(space: Space, largest: int, enough: int) -> tuple[Filter, int]:
    """The rows of the largest class that may not have `enough` of their own nearer than any other, and their number.

    The state is a row's distance to the nearest other class, and how many of its own are known to be nearer. Random
    samples of the class go past the rows still in doubt, until those are fewer than the rows that they have met.
    """
    size, is_own, others = int(space.sizes[largest]), of_classes([largest]), _all_but_largest(space)
    space.measure(is_own, size, others, 1)
    space.pool.update(lambda block: replace(block, state=np.pad(block.state, ((0, 0), (0, 1)))))

    def in_doubt(block: Spots) -> Bools:
        return np.isfinite(block.state[:, 0]) & (block.state[:, 1] < enough)

    step, met, doubts = max(512, 4 * enough * int(space.sizes[others].sum())), 0, size
    for sample in space.fetch(is_own, size, max(8 * step, int((size * step) ** 0.5))):
        space.pool.update(partial(_count_nearer, in_doubt, sample, enough, step))
        met, doubts = met + len(sample), space.count(in_doubt)
        if doubts <= met:
            break
    return in_doubt, doubts


def _count_nearer(in_doubt: Filter, sample: Spots, enough: int, step: int, block: Spots) -> Spots:
    block, start = replace(block, state=block.state.copy()), 0
    while start < len(sample) and len(rows := np.flatnonzero(in_doubt(block))):
        found = find(block[rows], sample[np.arange(start, min(len(sample), 3 * start + step))], enough + 1)
        is_nearer = (found.distances < block.state[rows, :1]) & (found.keys != block.keys[rows, None])
        block.state[rows, 1] += is_nearer.sum(axis=1)
        start = 3 * start + step
    return block


def _all_but_largest(space: Space) -> list[int]:
    return np.delete(np.arange(len(space.sizes)), space.sizes.argmax()).tolist()


def _either(one: Filter, other: Filter, block: Spots) -> Bools:
    return one(block) | other(block)


def _ids(spots: Spots, chosen: Bools) -> Chosen:
    return spots.keys[chosen], spots.groups[chosen]


def _joined(parts: Sequence[Chosen]) -> Chosen:
    keys, groups = (np.concatenate([np.empty(0, np.int64), *(part[side] for part in parts)]) for side in (0, 1))
    return keys, groups
