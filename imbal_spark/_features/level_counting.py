"""Counting the rows of each level on Spark, for the target statistics that `statistics` describes."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from imbal_spark._features.binding import BoundEncoder
from imbal_spark._features.encoder import FeatureEncoder
from imbal_spark._features.statistics import CELL, NO_BLOCK, LevelCounts, combine_keys, merge_cells
from imbal_spark._features.transfer import encode_in_spark
from imbal_spark._spark.frames import project
from imbal_spark._spark.pinning.policy import assume_stable, pin
from imbal_spark._spark.spark_pool import pack_blocks
from imbal_spark._spark.udfs import collect_pickles, wrap_udf
from imbal_spark._utils import limits
from imbal_spark._utils.arrays import Ints, batch_by_size
from imbal_spark._utils.text import pluralize

log = logging.getLogger(__name__)

_MAX_PAIRED_CATEGORIES = 9
"""They make 36 pairs. On a table of nine codes, all pairs did clearly better than the sixteen that looked best."""

_MAX_PAIRED_CELLS = 50_000_000
"""Rows times pairs that may be shuffled. A larger table gets fewer pairs, down to that of its two best categories."""

_MIN_REPEATED_SHARE = 0.05
"""A pair is left out if a smaller share of the rows has it twice or more. New rows would hardly ever meet it."""

_CELLS_PER_STEP = 1_000_000
"""Rows times tables that a task counts together: about 20 MB."""

_CELL_SCHEMA = "table short, key long, block byte, class_index short, rows long"


def add_statistics(
    df: DataFrame,
    encoder: BoundEncoder,
    class_index: Column,
    block: Column,
    class_sizes: Sequence[int],
    *,
    is_ordered: bool,
) -> FeatureEncoder:
    """The encoder with the counts of its large categories, and of their most useful pairs.

    Rows of `NO_BLOCK` are not counted. It runs one Spark action for the categories and one for any pairs, or three
    each if their levels may be too many for the driver.
    """
    inputs = encoder.encoder.inputs
    positions = [position for position, feature in enumerate(inputs) if feature.has_statistics]
    log.info("Counting the levels of %s", pluralize(len(positions), "large category", "large categories"))
    categories = encode_in_spark([encoder.features[position] for position in positions])
    rows = project(df, *categories, class_index.alias("class_index"), block.alias("block"))
    counter = _CellCounter(rows, encoder, sum(class_sizes), len(class_sizes))

    max_cells = limits.LEVEL_COUNT_VALUES // len(class_sizes)
    # A table of no category has one level, which gives the size of each block.
    overall, *cells_by_category = counter.count([(), *((position,) for position in positions)], max_cells)
    block_counts = np.zeros((NO_BLOCK, len(class_sizes)), np.int64)
    block_counts[overall["block"], overall["class_index"]] = overall["rows"]
    n_rows = int(block_counts.sum())
    singles = [
        LevelCounts.from_cells((position,), cells, block_counts, is_ordered=is_ordered)
        for position, cells in zip(positions, cells_by_category, strict=True)
    ]

    chosen_pairs = _choose_pairs(singles, n_rows)
    cells_by_pair = counter.count(chosen_pairs, max_cells - sum(map(len, cells_by_category)))
    pairs = [
        LevelCounts.from_cells(pair, cells, block_counts, is_ordered=is_ordered)
        for pair, cells in zip(chosen_pairs, cells_by_pair, strict=True)
    ]
    useful_pairs = [pair for pair in pairs if pair.count_repeated_rows() >= _MIN_REPEATED_SHARE * n_rows]

    counted_inputs = list(inputs)
    for position, counts in zip(positions, singles, strict=True):
        # Had a row been held out, its level would be known only if another row has it.
        unseen_share = 1 - counts.count_repeated_rows() / n_rows
        filled_share = max(1 - inputs[position].missing_share, 1 / n_rows)
        counted_inputs[position] = replace(
            inputs[position], levels=(), unseen_share=min(1, unseen_share / filled_share)
        )
    return replace(encoder.encoder, inputs=counted_inputs, tables=(*singles, *useful_pairs))


def _choose_pairs(singles: Sequence[LevelCounts], n_rows: int) -> list[tuple[int, ...]]:
    """All pairs among the categories that tell most of the class."""
    n_paired = _MAX_PAIRED_CATEGORIES
    while n_paired > 2 and n_rows * n_paired * (n_paired - 1) // 2 > _MAX_PAIRED_CELLS:
        n_paired -= 1
    best = sorted(singles, key=LevelCounts.information, reverse=True)[:n_paired]
    return list(combinations(sorted(counts.inputs[0] for counts in best), 2))


@dataclass(frozen=True)
class _CellCounter:
    rows: DataFrame
    """The encoded categories, `class_index` and `block`."""
    encoder: BoundEncoder
    n_rows: int
    n_classes: int

    def count(self, tables: Sequence[tuple[int, ...]], max_cells: int) -> list[np.ndarray]:
        """The cells of each table. If there are more than `max_cells` in all, the rarest levels are left out."""
        if not tables:
            return []
        encoder = self.encoder
        rows_per_step = max(1, _CELLS_PER_STEP // len(tables))

        def count_frame(frame: pd.DataFrame) -> np.ndarray:
            return _count_cells(frame, encoder, tables)

        def count_batches(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
            for frames in batch_by_size(batches, len, rows_per_step):
                yield pd.DataFrame(count_frame(pd.concat(frames)))

        if self.n_rows * len(tables) <= max_cells:
            parts = pack_blocks(self.rows, count_frame, rows_per_step)
        else:
            common = _without_rarest_levels(self.rows.mapInPandas(wrap_udf(count_batches), _CELL_SCHEMA), max_cells)
            parts = pack_blocks(common, _as_cells, _CELLS_PER_STEP)
        cells = merge_cells(np.concatenate([np.empty(0, CELL), *collect_pickles(parts)]))
        return np.split(cells, np.searchsorted(cells["table"], np.arange(1, len(tables))))


def _count_cells(frame: pd.DataFrame, encoder: BoundEncoder, tables: Sequence[tuple[int, ...]]) -> np.ndarray:
    frame = frame[frame["block"] != NO_BLOCK]
    used = {position for table in tables for position in table}
    hashes: dict[int, Ints] = {position: encoder.level_hashes(frame, position) for position in used}
    parts = []
    for number, table in enumerate(tables):
        cells = np.zeros(len(frame), CELL)
        cells["table"] = number
        cells["key"] = combine_keys([hashes[position] for position in table]) if table else 0
        cells["block"] = frame["block"]
        cells["class_index"] = frame["class_index"]
        cells["rows"] = 1
        parts.append(merge_cells(cells))
    return np.concatenate(parts)


def _without_rarest_levels(partial_cells: DataFrame, max_cells: int) -> DataFrame:
    """The summed cells of the levels that have at least some number of rows, which is the least that fits."""
    cells = partial_cells.groupBy("table", "key", "block", "class_index").agg(F.sum("rows").alias("rows"))
    level_rows = F.sum("rows").over(Window.partitionBy("table", "key"))
    with assume_stable(True):  # The training rows have been pinned, and these sums are of integers.
        sized = pin(cells.withColumn("log_size", F.floor(F.log2(level_rows))), always=True)

    cells_by_size = sorted(sized.groupBy("log_size").count().collect(), reverse=True)
    n_fitting = int(np.searchsorted(np.cumsum([n_cells for _, n_cells in cells_by_size]), max_cells, side="right"))
    too_rare = cells_by_size[n_fitting:]
    if not too_rare:
        return sized
    min_log_size = too_rare[0]["log_size"] + 1
    log.info("Levels of fewer than %s count as unseen, as there are too many", pluralize(2**min_log_size))
    return sized.where(F.col("log_size") >= min_log_size)


def _as_cells(frame: pd.DataFrame) -> np.ndarray:
    cells = np.zeros(len(frame), CELL)
    for name in CELL.names or ():
        cells[name] = frame[name]
    return cells
