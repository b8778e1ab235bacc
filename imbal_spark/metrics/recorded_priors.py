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

_IN_UID = re.compile(r"_class_(\d+)_against_(\d+)_prior_([\d.e-]+)_to_([\d.e-]+)$")


@dataclass(frozen=True)
class Priors:
    """Each class's rows, or its share, before and after resampling."""

    before: Mapping[Label, float]
    after: Mapping[Label, float]
    positive_index: int | None = None
    """Set by a pipeline, whose classes are the indices of its model's probabilities."""

    def of(self, label: Label) -> tuple[float, float]:
        """The class's share before, and after."""
        return self.before[label] / sum(self.before.values()), self.after[label] / sum(self.after.values())

    def as_uid_suffix(self) -> str:
        """A stock PipelineModel saves only its stages and its uid. In the uid, priors leave the stages as they are."""
        assert self.positive_index is not None
        (other,) = set(self.before) - {self.positive_index}
        before, after = self.of(self.positive_index)
        return f"_class_{self.positive_index}_against_{other}_prior_{before!r}_to_{after!r}"


def read_priors(source: Any) -> Priors:
    """From a SamplingPlan, a sampler's result, a fitted pipeline, or a fitted validator that holds one."""
    if hasattr(type(source), "isStreaming"):
        return _from_rows(Table.of(source))
    if all(isinstance(getattr(source, name, None), Mapping) for name in ("before", "after")):
        if source.before == source.after:
            raise ParameterError(
                "The plan in priors_from changes no count, as that of a ClassWeighter, so it does not tell the prior "
                "that the model saw. Give original_prior and resampled_prior, which is 0.5 for balanced weights."
            )
        return Priors(source.before, source.after)
    model = getattr(source, "bestModel", source)
    found = _IN_UID.search(getattr(model, "uid", ""))
    if not found:
        raise ParameterError(
            f"priors_from is a {type(source).__name__} that records no resampling. Give a sampler's plan or result, or "
            "what imbal_spark.ml.Pipeline fitted with a sampler before a two-class MLlib model; or give original_prior "
            "and resampled_prior."
        )
    positive, other = int(found[1]), int(found[2])
    before, after = float(found[3]), float(found[4])
    return Priors({positive: before, other: 1 - before}, {positive: after, other: 1 - after}, positive)


def _from_rows(table: Table) -> Priors:
    marks = [(field, mark) for field in table.fields if (mark := ResamplingMark.of(field))]
    if len(marks) == 1:
        field, mark = marks[0]
        if mark.before and mark.before.keys() == mark.after.keys():
            return Priors(_by_label(mark.before, field), _by_label(mark.after, field))
    raise ParameterError(
        "priors_from is a DataFrame without exactly one column that a sampler marked. Give a sampler's result or its "
        "plan, or give original_prior and resampled_prior."
    )


def _by_label(counts: Mapping[str, int], field: Field) -> dict[Label, float]:
    return {name if is_text(field.type) else json.loads(name.lower()): rows for name, rows in counts.items()}
