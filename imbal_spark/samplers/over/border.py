"""Variants of SMOTE that weigh their base rows by the rows around them, as Borderline-SMOTE and ADASYN do."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from imbal_spark._features.choice import Feature
from imbal_spark._neighbors.allocation import allocate
from imbal_spark._neighbors.blocks import BlockedPoints, PointBlock, RowSubset, State
from imbal_spark._neighbors.feature_reader import N_NEW
from imbal_spark._neighbors.graph_join import NEIGHBOR_KEYS
from imbal_spark._neighbors.join import search_blocks
from imbal_spark._neighbors.neighborhoods import Neighborhoods
from imbal_spark._neighbors.neighbors import Neighbors
from imbal_spark._neighbors.scoped_search import Search
from imbal_spark._utils.arrays import Ints
from imbal_spark.samplers.over.base import InterpolatingSampler
from imbal_spark.samplers.request import SamplingRequest

WEIGHT = "weight"
"""The state that says how often a row is used as a base, in proportion. It is 0 for a row that is no base."""


@dataclass(frozen=True)
class BorderRule:
    """How a method chooses its base rows and their neighbours."""

    m: int
    """How many nearest rows, of any class, judge a row."""
    weigh: Callable[[Ints, Ints], np.ndarray]
    """A row's weight, from 0 to m, given how many of its judges are of other classes and how many it has.

    It has fewer than m only in a stratum that small.
    """
    k: int
    """How many nearest rows a new row may lie towards."""
    towards_any_class: bool
    without_bases: str
    """Completes an error's sentence about a class that has no base row."""


def find_base_rows(points: BlockedPoints, classes: Sequence[int], rule: BorderRule) -> RowSubset:
    """The rows of these classes that the rule gives a `WEIGHT`. They get their `NEIGHBOR_KEYS` too."""
    m = rule.m
    weigh = rule.weigh
    n_kept = rule.k if rule.towards_any_class else 0

    def judge(rows: PointBlock, found: Neighbors) -> State:
        judges = found.nearest(m)
        weights = weigh(judges.is_other_class(rows.classes).sum(axis=1), judges.is_filled.sum(axis=1))
        return {WEIGHT: weights.astype(np.int32), NEIGHBOR_KEYS: found.keys[:, :n_kept]}

    candidates = points.of_classes(classes)
    search_blocks(points, candidates, Search(max(m, n_kept)), judge)
    bases = points.flagged(WEIGHT)
    if not rule.towards_any_class:
        find_class_neighbors(points, bases, candidates, rule.k)
    return bases


def find_class_neighbors(points: BlockedPoints, bases: RowSubset, reference: RowSubset, k: int) -> None:
    """Give the base rows their `NEIGHBOR_KEYS`, within their own groups."""
    search_blocks(points, bases, Search(k, same_class=True), lambda _, found: {NEIGHBOR_KEYS: found.keys}, reference)


@dataclass(frozen=True, kw_only=True)
class BorderSampler(InterpolatingSampler):
    """A variant of SMOTE whose base rows are those near other classes."""

    @abstractmethod
    def _border_rule(self) -> BorderRule:
        """Say which rows are bases, how often each is used, and who their neighbours are."""

    def _find_neighborhoods(self, request: SamplingRequest, features: Sequence[Feature]) -> Neighborhoods:
        rule = self._border_rule()
        n_new = request.select_labelled().n_new
        with self._load_points(request, features) as loaded:
            bases = find_base_rows(loaded.points, request.positions_of(request.changing_classes), rule)
            self._require_bases(request, bases.sizes, rule.without_bases)
            allocate(loaded.points, N_NEW, bases, WEIGHT, rule.m, n_new)
            return self._join_bases(request, loaded, bases.size, rule.k, towards_any_class=rule.towards_any_class)
