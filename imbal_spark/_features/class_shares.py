"""P(class | level), counted on Spark: the coordinates that the value difference metric gives a category's levels.

`level_counting` serves models, which need every level in every fold. A search within classes needs only the levels of
its own rows, and that lets one aggregation in the JVM do.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from pyspark.sql import functions as F

from imbal_spark._features.choice import Feature
from imbal_spark._features.columns import Categories
from imbal_spark._features.encoder import level_keys
from imbal_spark._features.levels import stack_levels
from imbal_spark._features.statistics import LevelTable
from imbal_spark._selection.groups import UNLABELLED, ClassGroups
from imbal_spark._spark.frames import join_lookup, to_pandas
from imbal_spark._spark.table import Table
from imbal_spark._utils import limits
from imbal_spark._utils.arrays import Ints
from imbal_spark._utils.text import pluralize

log = logging.getLogger(__name__)

_MAX_SHARES = 32
"""Each share is a coordinate of every category, and the search's time grows with them. More classes are merged."""


def with_share_coordinates(features: Sequence[Feature], n_classes: int) -> list[Feature]:
    """The features, with the width that `count_class_shares` gives each category."""
    width = _count_coordinates(n_classes)
    return [replace(feature, n_coordinates=width) if feature.kind == "category" else feature for feature in features]


def count_class_shares(
    table: Table, groups: ClassGroups, features: Sequence[Feature], searched_classes: Sequence[int]
) -> list[LevelTable]:
    """For each category, its levels' class shares among all labelled rows, less the shares in the whole table.

    A missing value is a level. The tables hold only the levels that occur in `searched_classes`, which are positions,
    and only the commonest if they would not fit a closure. Any other level gets zeros, and so the whole table's shares.
    One Spark action, if there are categories.
    """
    positions = [position for position, feature in enumerate(features) if feature.kind == "category"]
    if not positions:
        return []
    log.info("Counting the classes in the levels of %s", pluralize(len(positions), "category", "categories"))
    class_sizes = np.array(list(groups.counts.values()))
    merged_class = _merge_classes(class_sizes)
    overall_shares = np.bincount(merged_class, class_sizes) / class_sizes.sum()

    width = _count_coordinates(len(class_sizes))
    # A level takes a key beside its coordinates. The lower limit holds on classic Spark too, to give the same rows.
    max_levels = limits.CONNECT_CLOSURE_VALUES // (1 + width)
    categories = [features[position] for position in positions]
    levels = _collect_commonest_levels(table, groups, categories, merged_class, searched_classes, max_levels + 1)
    if len(levels) > max_levels:
        too_few_rows = int(levels["rows"].min())
        log.info("Levels of up to %s get the overall class shares, as there are too many", pluralize(too_few_rows))
        levels = levels[levels["rows"] > too_few_rows]

    tables = []
    for number, position in enumerate(positions):
        own = levels[levels["pos"] == number]
        names = own["col"].to_numpy(object, na_value=None)
        keys = level_keys(Categories(np.arange(len(names)), names))
        shares = own.filter(like="class_").to_numpy(float) / own[["rows"]].to_numpy(float)
        order = np.argsort(keys)
        tables.append(LevelTable((position,), keys[order], (shares - overall_shares)[order, :width]))
    return tables


def _count_coordinates(n_classes: int) -> int:
    """Of two classes, one share says all."""
    return 1 if n_classes == 2 else min(n_classes, _MAX_SHARES)


def _merge_classes(class_sizes: Ints) -> Ints:
    """The share that each class counts towards. Classes are dealt out by size, so that the largest stay apart."""
    ranks = np.argsort(np.argsort(-class_sizes, kind="stable"))
    return ranks % _MAX_SHARES


def _collect_commonest_levels(
    table: Table,
    groups: ClassGroups,
    categories: Sequence[Feature],
    merged_class: Ints,
    searched_classes: Sequence[int],
    n_levels: int,
) -> pd.DataFrame:
    """A row for each level: `pos` and `col` as in `stack_levels`, its `rows`, and those of `class_0` and so on."""
    is_labelled = groups.class_of != UNLABELLED
    classes = groups.class_of[is_labelled]
    by_group = {"merged": merged_class[classes], "searched": np.isin(classes, searched_classes).astype(np.int64)}
    rows = join_lookup(table.df, groups.id_sql, groups.ids[is_labelled], by_group).where("merged IS NOT NULL")

    class_counts = [F.expr(f"count_if(merged = {index}) AS class_{index}") for index in np.unique(merged_class)]
    cells = stack_levels(rows, categories, *by_group)
    levels = cells.groupBy("pos", "col").agg(
        F.expr("count(*) AS rows"), F.expr("max(searched) AS searched"), *class_counts
    )
    commonest = levels.where("searched = 1").orderBy(F.desc("rows")).limit(n_levels)
    # Without a step after the limit, Spark would bring that many levels from every partition to the driver.
    return to_pandas(commonest.coalesce(1))
