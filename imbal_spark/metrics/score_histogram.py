"""Negatives counted at and between the positives' scores, which is all that exact curves need.

Array code: no Spark.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from imbal_spark._utils.arrays import Floats, Ints, run_starts

_SLOTS_PER_RANGE = 1 << 16
_LINE = np.dtype([("slot", np.int64), ("weight", np.float64), ("lowest", np.float64), ("total", np.float64)])


@dataclass(frozen=True)
class ScoreHistogram:
    """Aggregates `score` and any `weight` to each slot's `weight`, and its scores' `lowest` and `total`.

    Slot 2i is the gap below the i-th of the ascending, distinct `positives`, and slot 2i + 1 is that score itself.
    """

    positives: Floats

    def split(self, block: Mapping[str, np.ndarray]) -> np.ndarray:
        order = np.argsort(block["score"]) if "weight" in block else None
        scores = np.sort(block["score"]) if order is None else block["score"][order]
        edges = np.empty(2 * len(self.positives) + 2, np.int64)
        edges[0], edges[-1] = 0, len(scores)
        edges[1:-1:2] = np.searchsorted(scores, self.positives, side="left")
        edges[2:-1:2] = np.searchsorted(scores, self.positives, side="right")
        slots = np.flatnonzero(np.diff(edges))
        lines, first = np.empty(len(slots), _LINE), edges[slots]
        lines["slot"], lines["lowest"] = slots, scores[first]
        lines["weight"] = edges[slots + 1] - first if order is None else np.add.reduceat(block["weight"][order], first)
        lines["total"] = np.add.reduceat(scores if order is None else scores * block["weight"][order], first)
        return lines

    @staticmethod
    def range_of(lines: np.ndarray) -> Ints:
        return lines["slot"] // _SLOTS_PER_RANGE

    def merge(self, lines: np.ndarray) -> dict[str, np.ndarray]:
        lines = lines[np.argsort(lines["slot"], kind="stable")]
        first = run_starts(lines["slot"])
        return {
            "slot": lines["slot"][first],
            "weight": np.add.reduceat(lines["weight"], first),
            "total": np.add.reduceat(lines["total"], first),
            "lowest": np.minimum.reduceat(lines["lowest"], first),
        }
