"""Neighbours across classes. All rows stay in a pool's blocks, and a bounded number at a time travels past them.

Nothing here depends on how the rows are divided among blocks: ties go by key.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from imbal_spark._neighbors.exact import Nearest, among_themselves, is_all_pairs, nearest
from imbal_spark._neighbors.points import Points
from imbal_spark._spark.pool import Pool
from imbal_spark._utils import limits
from imbal_spark._utils.arrays import Bools, Floats, Ints, expand_runs, run_offsets, run_starts
from imbal_spark._utils.text import pluralize
from imbal_spark.errors import DataError

log = logging.getLogger(__name__)

_PLACES_AT_ONCE = 1 << 20
_MARKS = 256


@dataclass(frozen=True)
class Spots:
    """Rows as points. A group is one class in one stratum. `state` is a method's own, with a row for each row."""

    keys: Ints
    groups: Ints
    classes: Ints
    strata: Ints
    points: Points
    state: Floats

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, chosen: np.ndarray) -> "Spots":
        rows = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
        return Spots(*(values[rows] for values in vars(self).values()))

    @classmethod
    def join(cls, blocks: Sequence["Spots"]) -> "Spots":
        """In the order of the keys."""
        parts = zip(*(vars(block).values() for block in blocks), strict=True)
        whole = cls(*(Points.join(each) if isinstance(each[0], Points) else np.concatenate(each) for each in parts))  # type: ignore[arg-type]
        return whole[np.argsort(whole.keys)]


Filter = Callable[[Spots], Bools]


def of_classes(classes: Sequence[int]) -> Filter:
    return lambda spots: np.isin(spots.classes, classes)


def with_keys(keys: Ints) -> Filter:
    return lambda spots: np.isin(spots.keys, keys)


def find(queries: Spots, reference: Spots, k: int, *, own_class: bool = False, farthest: bool = False) -> Nearest:
    """Each query's k nearest reference rows in its stratum. For the `farthest`, the distances are negated."""
    found = Nearest.none(len(queries), k)
    asking, asked = (each.groups if own_class else each.strata for each in (queries, reference))
    by_side, by_key = np.argsort(asking, kind="stable"), np.lexsort((reference.keys, asked))
    first, asked = run_starts(asking[by_side]), asked[by_key]
    ends = (np.searchsorted(asked, asking[by_side[first]], side) for side in ("left", "right"))
    for rows, low, high in zip(np.split(by_side, first[1:]), *ends, strict=False):
        if high == low:
            continue
        others = by_key[low:high]
        points, keys, classes = reference.points[others], reference.keys[others], reference.classes[others]
        is_own = np.isin(queries.keys[rows], keys)
        if not farthest and is_all_pairs(points, int(is_own.sum()), k):
            own, place = among_themselves(points, k), np.searchsorted(keys, queries.keys[rows[is_own]])
            found.add(rows[is_own], own.distances[place], keys[own.keys[place]], classes[own.keys[place]])
            rows = rows[~is_own]
        distances, near = nearest(queries.points[rows], points, min(k, len(others)), farthest)
        found.add(rows, distances, keys[near], classes[near])
    return found


@dataclass(frozen=True)
class Space:
    """`sizes` counts each class's rows. At most `most_rows` rows travel at a time."""

    pool: Pool[Spots]
    sizes: Ints
    most_rows: int

    def count(self, chosen: Filter) -> int:
        return sum(self.pool.gather(lambda block: int(chosen(block).sum())))

    def without(self, wanted: int) -> Ints:
        """The groups in whose stratum no row is of the class `wanted`."""
        lines = self.pool.gather(lambda block: np.unique([block.groups, block.classes, block.strata], axis=1))
        groups, classes, strata = np.hstack(lines)
        return np.unique(groups[~np.isin(strata, strata[classes == wanted])])

    def fetch(self, chosen: Filter, rows: int, most: int) -> Iterator[Spots]:
        """The chosen rows, which number `rows`, as disjoint random samples of about `most` rows or fewer."""
        parts = -(-rows // min(most, self.most_rows))
        for part in range(parts):
            if len(spots := Spots.join(self.pool.gather(partial(_part_of, chosen, parts, part)))):
                yield spots

    def search(self, chosen: Filter, rows: int, k: int, among: Filter | None = None) -> Iterator[tuple[Spots, Nearest]]:
        """The chosen rows, some at a time, with their k nearest other rows. Two Spark actions each time."""
        _check_size(rows)
        _announce(rows, int(self.sizes.sum()))
        for queries in self.fetch(chosen, rows, _PLACES_AT_ONCE // (k + 1)):
            yield queries, self.nearest(queries, k, among)

    def nearest(self, queries: Spots, k: int, among: Filter | None = None, own_class: bool = False) -> Nearest:
        def look(block: Spots) -> Nearest:
            return find(queries, block[among(block)] if among else block, k + 1, own_class=own_class)

        return self.pool.reduce(look, Nearest.merged).without(queries.keys)

    def measure(self, chosen: Filter, rows: int, classes: Sequence[int], k: int, farthest: bool = False) -> None:
        """Make the chosen rows' state their k least squared distances to rows of `classes`; all else is infinite."""
        others = int(self.sizes[list(classes)].sum())
        _check_size(others)
        _announce(rows, others)
        for number, reference in enumerate(self.fetch(of_classes(classes), others, self.most_rows)):
            self.pool.update(partial(_measured, chosen, reference, k, farthest, number == 0))

    def lowest(self, score_of: Callable[[Spots], Floats], wanted: Ints) -> tuple[Ints, Ints]:
        """The keys and groups of each group's `wanted` rows of lowest score. Rows that score NaN take no part.

        Each block first names every so many of its best, which gives a score that enough rows are sure to reach.
        """
        _check_size(int(wanted.sum()))
        step = wanted // _MARKS + 1

        def best(block: Spots) -> tuple[Ints, np.ndarray, Ints]:
            score = score_of(block)
            rows = np.flatnonzero(~np.isnan(score))
            ranked = _ranked(block.groups[rows], score[rows], block.keys[rows], wanted + step)
            return block.groups[rows[ranked]], score[rows[ranked]], block.keys[rows[ranked]]

        def marks(block: Spots) -> tuple[np.ndarray, ...]:
            groups, score, keys = best(block)
            is_mark = (expand_runs(np.bincount(groups))[1] + 1) % step[groups] == 0
            return groups[is_mark], score[is_mark], keys[is_mark]

        groups, score, keys = map(np.concatenate, zip(*self.pool.gather(marks), strict=True))
        needed = np.maximum(1, -(-wanted // step))
        ranked = _ranked(groups, score, keys, needed)
        found = np.bincount(groups[ranked], minlength=len(wanted))
        last, bound = ranked[(run_offsets(found) + needed - 1)[found == needed]], np.full(len(wanted), np.inf + 0j)
        bound[groups[last]] = score[last] + 1j * keys[last]  # complex numbers compare by the real part first

        def within(block: Spots) -> tuple[np.ndarray, ...]:
            groups, score, keys = best(block)
            return tuple(each[score + 1j * keys <= bound[groups]] for each in (groups, score, keys))

        groups, score, keys = map(np.concatenate, zip(*self.pool.gather(within), strict=True))
        ranked = _ranked(groups, score, keys, wanted)
        return keys[ranked], groups[ranked]


def _announce(rows: int, others: int) -> None:
    pairs = float(rows) * others
    level = logging.WARNING if pairs > limits.LONG_SEARCH_PAIRS else logging.INFO
    log.log(level, "Comparing %s with %s: up to %.2g pairs", pluralize(rows), f"{others:,}", pairs)


def _check_size(rows: int) -> None:
    if rows > limits.MAX_SEARCHED_ROWS:
        raise DataError(
            f"This method would search or choose {rows:,} rows, above its limit of {limits.MAX_SEARCHED_ROWS:,}. Under-sample first, "
            'or use SMOTE(neighbors="partition") or a random sampler.'
        )


def _part_of(chosen: Filter, parts: int, part: int, block: Spots) -> Spots:
    return block[chosen(block) & (block.keys % parts == part)]


def _measured(chosen: Filter, reference: Spots, k: int, farthest: bool, is_first: bool, block: Spots) -> Spots:
    state, rows = np.full((len(block), k), np.inf) if is_first else block.state.copy(), chosen(block)
    distances = find(block[rows], reference, k, farthest=farthest).distances
    state[rows] = np.sort(np.hstack([state[rows], distances]), axis=1)[:, :k]
    return replace(block, state=state)


def _ranked(groups: Ints, score: Floats, keys: Ints, wanted: Ints) -> Ints:
    """The first `wanted` rows of each group, in order."""
    group, place = expand_runs(np.bincount(groups))
    return np.lexsort((keys, score, groups))[place < wanted[group]]
