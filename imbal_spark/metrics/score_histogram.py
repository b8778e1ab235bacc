"""Rows counted at and between given scores, which is all that an exact curve needs of the negatives.

The n boundaries, which are usually the positives' scores, cut the line of scores into 2n + 1 *slots*. Even slots are
the gaps, and odd slots are the boundaries themselves, so that ties are counted apart. For the boundaries 0.4 and 0.7:

    slot     0          1      2               3      4
    scores   below 0.4  0.4    between them    0.7    above 0.7

A task sorts its own rows and gives a record for each slot that has any (`summarize`). The records of all tasks are
added up (`merge`). At most a record for each slot and block of rows is shuffled, however many rows there are.

Array code: no Spark.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from imbal_spark._utils.arrays import Floats, Ints, run_starts

HISTOGRAM_SCHEMA = "slot bigint, weight double, score_sum double, lowest_score double"
"""The columns that `ScoreHistogram.merge` gives. `score_sum` is weighted, and serves the calibration plot."""

BOUNDARY_SLOTS = slice(1, None, 2)
"""Picks the boundaries' own slots from an array that has an entry for each slot."""

_RECORD = np.dtype([("slot", np.int64), ("weight", float), ("score_sum", float), ("lowest_score", float)])

_SLOTS_PER_RANGE = 1 << 16
"""Slots that are merged together. Fewer spread the merge over more tasks, and more make fewer calls of Python."""


def count_slots(boundaries: Floats) -> int:
    return 2 * len(boundaries) + 1


@dataclass(frozen=True)
class ScoreHistogram:
    """An aggregation, for `summarize_then_shuffle`, of the columns `score` and, if there is one, `weight`."""

    boundaries: Floats
    """Distinct scores in ascending order."""

    def summarize(self, block: Mapping[str, np.ndarray]) -> np.ndarray:
        """A record for each slot that holds rows of the block, in the order of the slots."""
        if "weight" in block:
            order = np.argsort(block["score"])
            scores = block["score"][order]
            weights = block["weight"][order]
        else:
            scores = np.sort(block["score"])  # quicker than finding the order
            weights = None

        offsets = self._slot_offsets(scores)
        rows_per_slot = np.diff(offsets)
        slots = np.flatnonzero(rows_per_slot)
        starts = offsets[slots]

        records = np.empty(len(slots), _RECORD)
        records["slot"] = slots
        records["lowest_score"] = scores[starts]
        if weights is None:
            records["weight"] = rows_per_slot[slots]
            records["score_sum"] = np.add.reduceat(scores, starts)
        else:
            records["weight"] = np.add.reduceat(weights, starts)
            records["score_sum"] = np.add.reduceat(scores * weights, starts)
        return records

    @staticmethod
    def range_of(records: np.ndarray) -> Ints:
        """The shuffle key of each record. Records with the same key are merged in one call."""
        return records["slot"] // _SLOTS_PER_RANGE

    def merge(self, records: np.ndarray) -> dict[str, np.ndarray]:
        """The records added up by slot."""
        records = records[np.argsort(records["slot"], kind="stable")]
        starts = run_starts(records["slot"])
        return {
            "slot": records["slot"][starts],
            "weight": np.add.reduceat(records["weight"], starts),
            "score_sum": np.add.reduceat(records["score_sum"], starts),
            "lowest_score": np.minimum.reduceat(records["lowest_score"], starts),
        }

    def _slot_offsets(self, sorted_scores: Floats) -> Ints:
        """Where each slot begins among the scores, and lastly where they end."""
        offsets = np.empty(count_slots(self.boundaries) + 1, np.int64)
        offsets[0] = 0
        offsets[1:-1:2] = np.searchsorted(sorted_scores, self.boundaries, side="left")
        offsets[2:-1:2] = np.searchsorted(sorted_scores, self.boundaries, side="right")
        offsets[-1] = len(sorted_scores)
        return offsets
