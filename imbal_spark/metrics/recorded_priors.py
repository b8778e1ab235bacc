"""The class priors before and after resampling, as a plan, resampled rows or a fitted pipeline record them."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from imbal_spark._labels.mark import ResamplingMark
from imbal_spark._spark.table import Field, Table, is_text
from imbal_spark._utils.params import Label
from imbal_spark.errors import ParameterError

_UID_SUFFIX = re.compile(
    r"_class_(?P<positive>\d+)_against_(?P<negative>\d+)_prior_(?P<before>[\d.e-]+)_to_(?P<after>[\d.e-]+)$"
)
"""Reads what `Priors.as_uid_suffix` writes. Saved pipelines hold it, so it must not change."""


@dataclass(frozen=True)
class Priors:
    """Each class's rows, or its share, before and after resampling."""

    before: Mapping[Label, float]
    after: Mapping[Label, float]
    positive_index: int | None = None
    """The positive class. Only a pipeline sets it, whose classes are the indices of its model's probabilities."""

    def shares_of(self, label: Label) -> tuple[float, float]:
        """The class's share before resampling, and after."""
        share_before = self.before[label] / sum(self.before.values())
        share_after = self.after[label] / sum(self.after.values())
        return share_before, share_after

    def as_uid_suffix(self) -> str:
        """The priors as text for the end of a PipelineModel's uid.

        A stock PipelineModel saves only its stages and its uid. In the uid, the priors are saved with no extra stage.
        """
        assert self.positive_index is not None
        (negative_index,) = set(self.before) - {self.positive_index}
        before, after = self.shares_of(self.positive_index)
        return f"_class_{self.positive_index}_against_{negative_index}_prior_{before!r}_to_{after!r}"


def read_priors(source: Any) -> Priors:
    """The priors of a SamplingPlan, a sampler's result, a fitted pipeline, or a fitted validator that holds one.

    Sources are told apart by their attributes: their classes belong to higher layers, or differ under Connect.
    """
    is_dataframe = hasattr(type(source), "isStreaming")
    if is_dataframe:
        return _read_from_rows(Table.of(source))
    is_plan = all(isinstance(getattr(source, name, None), Mapping) for name in ("before", "after"))
    if is_plan:
        return _read_from_plan(source)
    return _read_from_model(source)


def _read_from_rows(table: Table) -> Priors:
    marks = [(field, mark) for field in table.fields if (mark := ResamplingMark.of(field))]
    if len(marks) == 1:
        field, mark = marks[0]
        if mark.rows == "weighted":
            return Priors(_key_by_label(mark.before, field), _key_by_label(mark.before, field))
        if mark.before and mark.before.keys() == mark.after.keys():
            return Priors(_key_by_label(mark.before, field), _key_by_label(mark.after, field))
    raise ParameterError(
        "priors_from is a DataFrame without exactly one column that a sampler marked. Give a sampler's result or its "
        "plan, or give original_prior and resampled_prior."
    )


def _key_by_label(counts: Mapping[str, int], label: Field) -> dict[Label, float]:
    """A mark names its classes by text, such as "1" or "True". This gives them the label column's type again."""
    if is_text(label.type):
        return dict(counts.items())
    return {json.loads(name.lower()): rows for name, rows in counts.items()}


def _read_from_plan(plan: Any) -> Priors:
    if getattr(plan, "is_weighted", False):
        return Priors(plan.before, plan.before)  # A model that takes the weights sees the real shares.
    if plan.before == plan.after:
        raise ParameterError(
            "The plan in priors_from changes no count, as that of a ClassWeighter, so it does not tell the prior "
            "that the model saw. Give original_prior and resampled_prior, which is 0.5 for balanced weights."
        )
    return Priors(plan.before, plan.after)


def _read_from_model(source: Any) -> Priors:
    model = getattr(source, "bestModel", source)
    suffix = _UID_SUFFIX.search(str(getattr(model, "uid", "")))
    if not suffix:
        raise ParameterError(
            f"priors_from is a {type(source).__name__} that records no resampling. Give a sampler's plan or result, or "
            "what imbal_spark.ml.Pipeline fitted with a sampler before a two-class MLlib model; or give original_prior "
            "and resampled_prior."
        )
    positive = int(suffix["positive"])
    negative = int(suffix["negative"])
    before = float(suffix["before"])
    after = float(suffix["after"])
    return Priors(
        before={positive: before, negative: 1 - before},
        after={positive: after, negative: 1 - after},
        positive_index=positive,
    )
