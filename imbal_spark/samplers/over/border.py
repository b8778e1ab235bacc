"""Base rows that are chosen by the classes around them, as Borderline-SMOTE and ADASYN choose theirs."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from imbal_spark._features.choice import Feature
from imbal_spark._neighbors.blocks import BlockedPoints
from imbal_spark._neighbors.neighborhoods import Neighborhoods
from imbal_spark._selection.quotas import apportion
from imbal_spark._utils.arrays import Ints, run_starts
from imbal_spark.errors import DataError
from imbal_spark.samplers.over.base import InterpolatingSampler
from imbal_spark.samplers.request import SamplingRequest


@dataclass(frozen=True)
class BorderRule:
    """How a method chooses its base rows and their neighbours."""

    m: int
    """How many nearest rows, of any class, judge a row."""
    weigh: Callable[[Ints, Ints], Ints]
    """A row's weight as a base, from how many of its judges are of other classes and how many it has.

    It has fewer than m only in a stratum that small. A weight of 0 means that the row is no base.
    """
    k: int
    """How many nearest rows a new row may lie towards."""
    towards_any_class: bool
    without_bases: str
    """Completes an error's sentence about a class that has no base row."""


@dataclass(frozen=True)
class BaseRows:
    """Base rows sorted by group and key, each with a weight above 0 and the keys of its k neighbours."""

    keys: Ints
    groups: Ints
    weights: Ints
    neighbor_keys: Ints

    def allocate(self, n_new: Ints) -> Ints:
        """How many new rows each is the base of: its group's `n_new`, shared exactly and in proportion to weight."""
        group_starts = run_starts(self.groups)
        by_group = zip(self.groups[group_starts], np.split(self.weights, group_starts[1:]), strict=True)
        return np.concatenate([apportion(int(n_new[group]), weights) for group, weights in by_group])


def find_base_rows(points: BlockedPoints, classes: Sequence[int], rule: BorderRule) -> BaseRows:
    """The rows of these classes that the rule gives a weight."""
    candidates = points.of_classes(classes)
    batches = []
    for rows, found in points.search(candidates, max(rule.m, rule.k)):
        n_other_class = found.is_other_class(rows.classes)[:, : rule.m].sum(axis=1)
        n_judges = found.is_filled[:, : rule.m].sum(axis=1)
        weights = rule.weigh(n_other_class, n_judges)
        is_base = weights > 0
        bases = rows[is_base]
        if rule.towards_any_class:
            neighbor_keys = found.keys[is_base, : rule.k]
        else:
            neighbor_keys = points.find_neighbors(bases, rule.k, candidates, same_class=True).keys
        batches.append((bases.keys, bases.groups, weights[is_base], neighbor_keys))

    keys, groups, weights, neighbor_keys = map(np.concatenate, zip(*batches, strict=True))
    order = np.lexsort((keys, groups))
    return BaseRows(keys[order], groups[order], weights[order], neighbor_keys[order])


@dataclass(frozen=True, kw_only=True)
class BorderSampler(InterpolatingSampler):
    """A variant of SMOTE whose base rows are those near other classes."""

    @abstractmethod
    def _border_rule(self) -> BorderRule:
        """Say which rows are bases, how often each is used, and who their neighbours are."""

    def _find_neighborhoods(self, request: SamplingRequest, features: Sequence[Feature]) -> Neighborhoods:
        rule = self._border_rule()
        with self._load_points(request, features) as loaded:
            bases = find_base_rows(loaded.points, request.positions_of(request.changing_classes), rule)

        n_new = request.select_labelled().n_new
        groups_without_bases = np.setdiff1d(np.flatnonzero(n_new), bases.groups)
        if len(groups_without_bases):
            raise DataError(
                f"{request.describe_labelled_group(groups_without_bases[0])} {rule.without_bases}, so "
                f"{type(self).__name__} has nothing to work on. Use SMOTE, or leave the class out with skip_classes."
            )

        parents = loaded.rows
        if not rule.towards_any_class:
            parents = parents.where(request.groups.in_classes(request.changing_classes))
        return loaded.join_neighborhoods(parents, bases.keys, bases.neighbor_keys, bases.allocate(n_new))
