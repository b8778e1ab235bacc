"""The steps from which a sequential method is written: count, draw, fit a member, and score all rows with it.

A method is a function from `Rounds` to an `Ensemble`. It runs in one task if the rows fit there. Otherwise the driver
steers it, while the rows stay on the executors and a task fits each member. So a function that it hands over may be
pickled, and must not capture the `Rounds`. Rows keep a running `score`, so that a round scores them with its own member
only.

Array code: no Spark.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from imbal_spark._learning.ensemble import Ensemble, Member
from imbal_spark._learning.rows import Draw, RowBlock, StratumOf, sum_by_stratum
from imbal_spark._spark.pool import Pool
from imbal_spark._utils.arrays import Floats, Ints

MINORITY = 0
"""The minority's stratum, in every draw."""

MAJORITY = 1
"""The majority's stratum, or the first of them if it has several."""


def class_stratum(rows: RowBlock) -> Ints:
    """`MINORITY` or `MAJORITY`, for each row."""
    return rows.is_majority.astype(np.int64)


@dataclass
class Rounds:
    """The rows of one run, and the means to train members on balanced draws from them."""

    pool: Pool[RowBlock]
    fit: Callable[[RowBlock, int], Member]
    """Takes the rows and the member's number."""
    minority_is_positive: bool
    max_member_rows: int
    _drawn_majority_keys: list[Ints] = field(default_factory=list)
    """An array for each draw so far."""

    def count_classes(self) -> Ints:
        """The rows of the strata `MINORITY` and `MAJORITY`."""
        return sum_by_stratum(self.pool, 2, class_stratum, lambda rows: np.zeros(len(rows))).sizes

    def rows_per_class(self, sizes: Ints) -> int:
        """The rows of each class in a balanced draw: the whole minority, if a member can hold it."""
        return min(int(sizes[MINORITY]), self.max_member_rows // 2)

    def draw_balanced(self, class_sizes: Ints) -> Draw:
        """Draw the minority, and as many random rows of the majority."""
        return self.draw_stratified(class_stratum, class_sizes, np.array([self.rows_per_class(class_sizes)]))

    def draw_stratified(self, stratum_of: StratumOf, sizes: Ints, majority_wanted: Ints) -> Draw:
        """Draw the minority, and `majority_wanted` random rows from each stratum of the majority."""
        wanted = np.append(self.rows_per_class(sizes), majority_wanted)
        return Draw(stratum_of, sizes, wanted, stream=len(self._drawn_majority_keys))

    def fit_member(self, draw: Draw, number: int, reweigh: Callable[[RowBlock], RowBlock] | None = None) -> Member:
        """Carry the draw out, and fit a member to its rows, whose weights `reweigh` may change first. One pass."""
        fit = self.fit

        def choose_and_fit(candidates: list[RowBlock]) -> tuple[Member, Ints]:
            rows = draw.choose(candidates)
            return fit(reweigh(rows) if reweigh else rows, number), rows.keys[rows.is_majority]

        member, majority_keys = self.pool.gather_in_task(draw.candidates, choose_and_fit)
        self._drawn_majority_keys.append(majority_keys)
        return member

    def add_to_scores(self, member: Member, error_of_margin: Callable[[Floats], Floats]) -> None:
        """Add to each row's score a function of the member's margin, with its sign turned towards the minority."""
        ensemble = Ensemble.mean([member])
        sign = 1 if self.minority_is_positive else -1

        def add_error(rows: RowBlock) -> RowBlock:
            margins = sign * ensemble.scorer()(rows.x)
            return replace(rows, score=rows.score + error_of_margin(margins))

        self.pool.update(add_error)

    def count_drawn_majority(self) -> int:
        """How many different majority rows have been drawn."""
        return len(np.unique(np.concatenate(self._drawn_majority_keys)))


SequentialMethod = Callable[[Rounds], Ensemble]
