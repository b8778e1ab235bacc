"""Sharing each group's new rows among its base rows, exactly and in proportion to their weights.

Array code: no Spark.
"""

import numpy as np

from imbal_spark._neighbors.blocks import BlockedPoints, PointBlock, RowSubset, State
from imbal_spark._neighbors.lowest_scores import select_lowest
from imbal_spark._utils.arrays import Floats, Ints


def allocate(points: BlockedPoints, name: str, bases: RowSubset, weight: str, max_weight: int, totals: Ints) -> None:
    """Set the state `name` to each base row's share of its group's total, by the largest remainder method.

    The state `weight` holds whole numbers from 1 to `max_weight` for the base rows. Of equal remainders the lowest key
    wins. Two passes, or four for many base rows.
    """
    shape = (len(totals), max_weight + 1)
    is_base = bases.contains

    def table_cells(block: PointBlock) -> Ints:
        """Each row's place in a table with a line for each group and a column for each weight."""
        return block.groups * shape[1] + np.where(is_base(block), block.state[weight], 0)

    n_rows = points.add_up(lambda block: np.bincount(table_cells(block), minlength=shape[0] * shape[1])).reshape(shape)
    weights = np.arange(max_weight + 1)
    shares, remainders = np.divmod(totals[:, None] * weights, np.maximum(1, n_rows @ weights)[:, None])
    left_over = totals - (n_rows * shares).sum(axis=1)

    def score(block: PointBlock) -> Floats:
        return -remainders.take(table_cells(block)).astype(float)

    gets_one_more = select_lowest(points, bases, score, left_over).contains

    def share_out(block: PointBlock) -> State:
        return {name: shares.take(table_cells(block)) + gets_one_more(block)}

    points.assign(share_out)
