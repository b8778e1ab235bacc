"""Base rows that are chosen by the classes around them, as Borderline-SMOTE and ADASYN do."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from imbal_spark._neighbors.space import Space, of_classes
from imbal_spark._selection.quotas import apportion
from imbal_spark._utils.arrays import Ints, run_starts


@dataclass(frozen=True)
class Bases:
    """Rows by group and key, each with a weight above 0 and the keys of its neighbours."""

    keys: Ints
    groups: Ints
    weights: Ints
    neighbours: Ints

    @classmethod
    def find(
        cls, space: Space, classes: Sequence[int], m: int, weigh: Callable[[Ints, Ints], Ints], k: int, own_class: bool
    ) -> "Bases":
        """`weigh` gets how many of a row's m nearest are of other classes, and how many it has: m, as a rule."""
        parts = []
        for spots, found in space.search(of_classes(classes), int(space.sizes[list(classes)].sum()), max(m, k)):
            weights = weigh(found.foreign(spots.classes)[:, :m].sum(axis=1), (found.keys[:, :m] >= 0).sum(axis=1))
            bases = spots[weights > 0]
            near = space.nearest(bases, k, of_classes(classes), True).keys if own_class else found.keys[weights > 0, :k]
            parts.append((bases.keys, bases.groups, weights[weights > 0], near))
        keys, groups, *rest = map(np.concatenate, zip(*parts, strict=True))
        return cls(*(each[np.lexsort((keys, groups))] for each in (keys, groups, *rest)))

    def uses(self, new_rows: Ints) -> Ints:
        """Each group's `new_rows`, shared among its rows by weight."""
        first = run_starts(self.groups)
        shares = zip(self.groups[first], np.split(self.weights, first[1:]), strict=True)
        return np.concatenate([apportion(int(new_rows[group]), weights) for group, weights in shares])


def in_danger(foreign: Ints, neighbours: Ints) -> Ints:
    """Han, Wang and Mao (2005): at least half of the neighbours are of other classes, but not all, as around noise."""
    return ((2 * foreign >= neighbours) & (foreign < neighbours)).astype(np.int64)


def by_difficulty(foreign: Ints, neighbours: Ints) -> Ints:
    """He, Bai, Garcia and Li (2008)."""
    return foreign
