"""EasyEnsemble's balanced subsets."""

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
from imbal_spark._utils.public_api import public_api
from imbal_spark._utils.text import pluralize, quote
from imbal_spark.errors import ParameterError
from imbal_spark.samplers.base import Sampler
from imbal_spark.samplers.request import SamplingPlan, SamplingRequest

_SUBSET = f"{INTERNAL}subset"
_N_PARTS = f"{INTERNAL}n_parts"
_N_USES = f"{INTERNAL}n_uses"
_USE = f"{INTERNAL}use"


def count_parts(counts: Counts, targets: Counts) -> Counts:
    """Into how many disjoint parts of about its target size each class is divided."""
    emptied = [label for label, target in targets.items() if not target]
    if emptied:
        raise ParameterError(f"sampling_strategy leaves class {quote(emptied[0])} no rows. Ask for at least one.")
    return {label: max(1, round(Fraction(size, targets[label]))) for label, size in counts.items()}


@public_api()
@dataclass(frozen=True, kw_only=True)
class EasyEnsembleSampler(Sampler):
    """Make balanced subsets that together lose no majority row. They are numbered from 0 in `subset_col`.

    A class of n rows with the target t is divided into `max(1, round(n / t))` disjoint parts, whose sizes differ by at
    most one. The largest number of parts is the number of subsets. A class with fewer parts reuses them in turn, so the
    whole minority is in every subset. Unlabelled rows pass through once, with a null subset.

    Notes
    -----
    One Spark action finds where to cut, and more do if there are very many parts.

    References
    ----------
    Liu, Wu and Zhou (2009), "Exploratory undersampling for class-imbalance learning".

    Examples
    --------
    >>> subsets, plan = im.EasyEnsembleSampler().resample(df)
    >>> plan.n_subsets
    9
    >>> im.class_counts(subsets.where("subset = 0")).counts
    {0: 100, 1: 100}
    """

    direction = "under"

    n_subsets: int | None = param(None, integer(1), "how many subsets; by default as many as the majority fills")
    replacement: bool = param(
        False, FLAG, "draw with replacement", "Each subset is then a draw of its own, and there may be any number."
    )
    subset_col: str = param("subset", COLUMN, "the name of the added column")

    def _resample(self, request: SamplingRequest) -> DataFrame:
        n_parts, n_subsets = self._count_parts_and_subsets(request)
        rows = _draw_subsets(request, n_subsets) if self.replacement else _divide_rows(request, n_parts, n_subsets)
        if request.groups.unlabelled:
            rows = rows.union(request.rows_outside(request.groups.classes).selectExpr("*", "NULL"))
        return request.table.restore(rows, {self.subset_col: ("subset", F.col(_SUBSET).cast("int"))})

    def _count_parts_and_subsets(self, request: SamplingRequest) -> tuple[Counts, int]:
        n_parts = count_parts(request.groups.counts, request.targets)
        n_disjoint = max(n_parts.values())
        if self.n_subsets is not None and self.n_subsets > n_disjoint and not self.replacement:
            raise ParameterError(
                f"n_subsets={self.n_subsets}, but the majority fills only {pluralize(n_disjoint, 'disjoint subset')}. "
                "Lower n_subsets, or pass replacement=True."
            )
        return n_parts, self.n_subsets or n_disjoint

    def _check_columns(self, table: Table) -> None:
        table.check_free(self.subset_col, "Pass another subset_col, or drop that column.")

    def _plan(self, request: SamplingRequest) -> SamplingPlan:
        n_parts, n_subsets = self._count_parts_and_subsets(request)
        before = request.groups.counts
        if self.replacement:
            after = {label: n_subsets * request.targets[label] for label in before}
        else:
            after = {label: _count_used_rows(size, n_parts[label], n_subsets) for label, size in before.items()}
        return SamplingPlan(before, after, request.groups.unlabelled, n_subsets)

    def _describe_change(self, request: SamplingRequest, plan: SamplingPlan) -> Change | None:
        n_parts, n_subsets = self._count_parts_and_subsets(request)
        reuses_rows = n_subsets > min(n_parts.values())
        if reuses_rows or (self.replacement and request.changing_classes):
            return "added"
        return "dropped" if plan.after != plan.before else None


def _count_used_rows(size: int, n_parts: int, n_subsets: int) -> int:
    """The rows that subsets get from a class whose parts they take in turn. The first parts have a row more."""
    n_full_turns, n_further_parts = divmod(n_subsets, n_parts)
    part_size, n_larger_parts = divmod(size, n_parts)
    return n_full_turns * size + n_further_parts * part_size + min(n_further_parts, n_larger_parts)


def _divide_rows(request: SamplingRequest, n_parts: Counts, n_subsets: int) -> DataFrame:
    """A row in part p of a class with n parts is in the subsets p, p + n, p + 2n and so on."""
    labelled = request.select_labelled()
    selection = labelled.selection
    classes = labelled.classes
    parts_of_group = np.array(list(n_parts.values()))[classes]
    rows = selection.assign_parts(Quotas.even(selection.sizes, parts_of_group, classes).up_to(n_subsets))
    rows = selection.add_group_values(rows, **{_N_PARTS: parts_of_group})
    rows = rows.selectExpr("*", f"({n_subsets} - {PART} + {_N_PARTS} - 1) DIV {_N_PARTS} AS {_N_USES}")
    rows = repeat_rows(rows, _N_USES, _USE)
    return rows.selectExpr(*request.table.refs, f"{PART} + {_USE} * {_N_PARTS} AS {_SUBSET}")


def _draw_subsets(request: SamplingRequest, n_subsets: int) -> DataFrame:
    """Each subset has draws of its own from the classes that shrink, and all rows of the others."""
    refs = request.table.refs
    whole_classes = [label for label in request.groups.classes if label not in request.changing_classes]
    rows = request.table.df.where(request.groups.in_classes(whole_classes))
    rows = repeat_rows(rows.selectExpr("*", f"{n_subsets}L AS {_N_USES}"), _N_USES, _SUBSET).selectExpr(*refs, _SUBSET)
    if not request.changing_classes:
        return rows
    shrinking = request.select_classes(request.changing_classes)
    drawn = shrinking.selection.draw(shrinking.targets * n_subsets)
    return rows.union(drawn.selectExpr(*refs, f"{DRAW} % {n_subsets}"))
