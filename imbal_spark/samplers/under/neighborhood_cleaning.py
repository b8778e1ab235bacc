"""The neighbourhood cleaning rule."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from imbal_spark._neighbors.blocks import BlockedPoints, PointBlock, RowSubset, State
from imbal_spark._neighbors.editing import find_outvoted_rows
from imbal_spark._neighbors.join import search_blocks
from imbal_spark._neighbors.neighbors import Neighbors, vote
from imbal_spark._neighbors.nominations import Nominations, find_nominees
from imbal_spark._neighbors.scoped_search import Search
from imbal_spark._utils.params import AMOUNT, integer, param
from imbal_spark._utils.public_api import public_api
from imbal_spark.samplers.base import sampler_of_type
from imbal_spark.samplers.under.cleaner import ClassRoles, Cleaner
from imbal_spark.samplers.under.edited import EditedNearestNeighbours

_MISLEADS = "which neighbours mislead"
_NEIGHBORS = "neighbours of a minority row"


@public_api()
@dataclass(frozen=True, kw_only=True)
class NeighbourhoodCleaningRule(Cleaner):
    """Drop the rows that their neighbours outvote, and the neighbours of minority rows that are outvoted.

    As in imbalanced-learn, a minority row takes part in its own vote.

    Notes
    -----
    This costs as much as `EditedNearestNeighbours`, and one comparison of the minority with all rows.

    References
    ----------
    Laurikkala (2001), "Improving identification of difficult small classes by balancing class distribution".

    Examples
    --------
    >>> rows, plan = im.NeighbourhoodCleaningRule(id_col="id").resample(df)
    >>> plan.after[0] < 900, plan.after[1]
    (True, 100)
    """

    n_neighbors: int = param(3, integer(1), "how many nearest neighbours judge a row")
    threshold_cleaning: float = param(
        0.5,
        AMOUNT,
        "for neighbourhood-cleaning: spare a class up to this multiple of the minority's size",
        "Such a class is still edited, but it loses no row for being a minority row's neighbour.",
    )
    edited_nearest_neighbours: EditedNearestNeighbours | None = param(
        None,
        sampler_of_type(EditedNearestNeighbours),
        "the editing; by default by the mode of n_neighbors, of this sampler's classes",
        "Its sampling_strategy, n_neighbors and kind_sel are used.",
    )

    def _clean(self, points: BlockedPoints, classes: ClassRoles) -> None:
        editor = self.edited_nearest_neighbours or EditedNearestNeighbours(
            sampling_strategy=self.sampling_strategy, n_neighbors=self.n_neighbors, kind_sel="mode"
        )
        to_edit = classes.choose(points.class_sizes, editor.sampling_strategy)
        outvoted = find_outvoted_rows(points, to_edit, editor.n_neighbors, by_mode=editor.kind_sel == "mode")

        min_size = self.threshold_cleaning * points.class_sizes[classes.minority]
        large_classes = [index for index in classes.to_clean if points.class_sizes[index] > min_size]
        misleading = _find_misleading_rows(points, classes.minority, large_classes, self.n_neighbors)
        filters = (outvoted.contains, misleading.contains)
        points.drop(points.where(lambda block: filters[0](block) | filters[1](block)))


def _find_misleading_rows(points: BlockedPoints, minority: int, classes: Sequence[int], k: int) -> RowSubset:
    """The rows of these classes that are among the k nearest of an outvoted minority row."""

    def judge(rows: PointBlock, found: Neighbors) -> State:
        # The row itself takes the place of the farthest voter.
        is_outvoted = vote(np.column_stack([rows.classes, found.classes[:, :-1]])) != rows.classes
        return {_NEIGHBORS: found.keys, _MISLEADS: found.is_filled & is_outvoted[:, None]}

    def nominate_neighbors(block: PointBlock) -> Nominations:
        return Nominations.of(block.state[_NEIGHBORS][block.state[_MISLEADS]])

    minority_rows = points.of_classes([minority])
    search_blocks(points, minority_rows, Search(k), judge)
    return find_nominees(points, nominate_neighbors, k * minority_rows.size, points.of_classes(classes))
