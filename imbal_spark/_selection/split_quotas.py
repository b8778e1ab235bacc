"""How many rows a test set or a fold takes from each class and stratum.

With `group_col`, what `ClassGroups` has counted is the user's groups and not rows, so the messages allow for both.
"""

import logging
from fractions import Fraction

import numpy as np

from imbal_spark._selection.groups import ClassGroups
from imbal_spark._selection.quotas import Quotas, apportion
from imbal_spark._spark.hashing import make_salt
from imbal_spark._utils.text import pluralize
from imbal_spark.errors import DataError

log = logging.getLogger(__name__)


def quotas_for_test_set(groups: ClassGroups, share: Fraction, seed: int, *, exact_total: bool) -> Quotas:
    """Quotas whose part 1 is the test set, with this share of each class and of the unlabelled rows.

    Each class is rounded to the nearest row. With `exact_total`, they are rounded so that their sum meets the share.
    """
    sizes = [groups.unlabelled, *groups.counts.values()]
    if exact_total:
        taken = apportion(round(share * groups.rows), np.array(sizes)).tolist()
    else:
        taken = [int(share * size + Fraction(1, 2)) for size in sizes]
    if sum(taken) in (0, groups.rows):
        raise DataError(
            f"A test share of {float(share):.3g} of {_describe_total(groups)} leaves one side empty. Change test_size."
        )

    taken_unlabelled, *taken_per_class = taken
    targets = dict(zip(groups.classes, taken_per_class, strict=True))
    one_sided = [label for label, size in groups.counts.items() if targets[label] in (0, size)]
    if one_sided:
        log.warning("Classes too small to be on both sides of the split: %d", len(one_sided))
    taken_per_group = groups.allocate(targets, taken_unlabelled, make_salt(seed, "split", groups.rows))
    return Quotas.take(groups.sizes, taken_per_group)


def quotas_for_folds(groups: ClassGroups, n_splits: int) -> Quotas:
    """Quotas with a part for each fold."""
    if groups.rows < n_splits:
        raise DataError(f"{_describe_total(groups)} cannot fill {n_splits} folds. Lower n_splits.")
    return Quotas.even(groups.sizes, n_splits)


def _describe_total(groups: ClassGroups) -> str:
    return pluralize(groups.rows, "row or group", "rows or groups")
