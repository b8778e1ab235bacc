"""EasyEnsemble's balanced subsets (Liu, Wu and Zhou, 2009)."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from imbal_spark._labels.classes import Counts
from imbal_spark._labels.mark import Change
from imbal_spark._selection.quotas import Quotas
from imbal_spark._selection.selection import DRAW, PART
from imbal_spark._spark.frames import repeat_rows
from imbal_spark._spark.table import INTERNAL, Table
from imbal_spark._utils.params import COLUMN, FLAG, integer, param
from imbal_spark._utils.text import pluralize, quote
from imbal_spark.errors import ParameterError
from imbal_spark.samplers.base import Request, Sampler, SamplingPlan

_SUBSET, _PARTS, _TIMES, _TURN = f"{INTERNAL}subset", f"{INTERNAL}parts", f"{INTERNAL}times", f"{INTERNAL}turn"


def count_parts(counts: Counts, targets: Counts) -> Counts:
    for label in (label for label, rows in targets.items() if not rows):
        raise ParameterError(f"sampling_strategy leaves class {quote(label)} no rows. Ask for at least one.")
    return {label: max(1, round(Fraction(rows, targets[label]))) for label, rows in counts.items()}


@dataclass(frozen=True, kw_only=True)
class EasyEnsembleSampler(Sampler):
    """Make balanced subsets, numbered from 0 in `subset_col`, that together lose no majority row.

    A class of n rows with the target t is dealt into `max(1, round(n / t))` disjoint parts, whose sizes differ by at
    most one. The largest number of parts is the number of subsets; a class with fewer parts reuses them in turn, so
    the whole minority is in every subset. Unlabelled rows pass through once, with a null subset.

    Runs one Spark action to find the cuts, and more if there are very many.
    """

    direction = "under"

    n_subsets: int | None = param(None, integer(1), "how many subsets; by default as many as the majority fills")
    replacement: bool = param(False, FLAG, "draw with replacement")
    subset_col: str = param("subset", COLUMN, "the name of the added column")

    def _check_columns(self, table: Table) -> None:
        table.check_free(self.subset_col, "Pass another subset_col, or drop that column.")

    def _parts(self, request: Request) -> tuple[Counts, int]:
        """The parts of each class, and the number of subsets."""
        parts = count_parts(request.groups.counts, request.targets)
        most = max(parts.values())
        if self.n_subsets is not None and self.n_subsets > most and not self.replacement:
            raise ParameterError(
                f"n_subsets={self.n_subsets}, but the majority fills only {pluralize(most, 'disjoint subset')}. "
                "Lower n_subsets, or pass replacement=True."
            )
        return parts, self.n_subsets or most

    def _plan(self, request: Request) -> SamplingPlan:
        parts, subsets = self._parts(request)
        before, after = request.groups.counts, {}
        for label, rows in before.items():
            rounds, more = divmod(subsets, parts[label])
            dealt = rounds * rows + more * (rows // parts[label]) + min(more, rows % parts[label])
            after[label] = subsets * request.targets[label] if self.replacement else dealt
        return SamplingPlan(before, after, request.groups.unlabelled, subsets)

    def _resample(self, request: Request) -> DataFrame:
        table, groups = request.table, request.groups
        parts, subsets = self._parts(request)
        rows = self._draw(request, subsets) if self.replacement else self._deal(request, parts, subsets)
        if groups.unlabelled:
            rows = rows.union(request.without(groups.classes).selectExpr("*", "NULL"))
        return table.restore(rows, {self.subset_col: ("subset", F.col(_SUBSET).cast("int"))})

    def _change(self, request: Request, plan: SamplingPlan) -> Change | None:
        parts, subsets = self._parts(request)
        reuses_rows = subsets > min(parts.values())
        if reuses_rows or (self.replacement and request.changing):
            return "added"
        return "dropped" if plan.after != plan.before else None

    def _deal(self, request: Request, parts: Counts, subsets: int) -> DataFrame:
        """A row in part p of a class with n parts is in the subsets p, p + n, p + 2n and so on."""
        selection, labelled = request.only(request.groups.classes)
        class_of = request.groups.class_of[labelled]
        hands = np.array(list(parts.values()))[class_of]
        quotas = Quotas.even(selection.sizes, hands, class_of).up_to(subsets)
        rows = selection.attach(selection.assign_parts(quotas), **{_PARTS: hands})
        rows = rows.selectExpr("*", f"({subsets} - {PART} + {_PARTS} - 1) DIV {_PARTS} AS {_TIMES}")
        rows = repeat_rows(rows, _TIMES, _TURN)
        return rows.selectExpr(*request.table.refs, f"{PART} + {_TURN} * {_PARTS} AS {_SUBSET}")

    def _draw(self, request: Request, subsets: int) -> DataFrame:
        """Each subset has draws of its own from the classes that shrink, and all rows of the others."""
        refs, shrinking = request.table.refs, request.changing
        whole_classes = [label for label in request.groups.classes if label not in shrinking]
        kept = request.table.df.where(request.groups.in_classes(whole_classes))
        rows = repeat_rows(kept.selectExpr("*", f"{subsets}L AS {_TIMES}"), _TIMES, _SUBSET).selectExpr(*refs, _SUBSET)
        if not shrinking:
            return rows
        selection, chosen = request.only(shrinking)
        drawn = selection.draw(request.group_targets[chosen] * subsets)
        return rows.union(drawn.selectExpr(*refs, f"{DRAW} % {subsets}"))
