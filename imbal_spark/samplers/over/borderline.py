"""Borderline-SMOTE."""

from dataclasses import dataclass

from imbal_spark._utils.params import choice, integer, param
from imbal_spark._utils.public_api import public_api
from imbal_spark.samplers.over.base import KNeighborsParams
from imbal_spark.samplers.over.border import BorderRule, BorderSampler


@public_api()
@dataclass(frozen=True, kw_only=True)
class BorderlineSMOTE(KNeighborsParams, BorderSampler):
    """SMOTE from the rows at the border between classes only.

    A row is at the border if at least half of its `m_neighbors` nearest rows are of other classes. If all of them are,
    it counts as noise. A growing class without any such row is an error.

    Notes
    -----
    The growing classes are compared with all rows. That takes one Spark action if the table fits a closure, and about
    ten otherwise.

    References
    ----------
    Han, Wang and Mao (2005), "Borderline-SMOTE: a new over-sampling method in imbalanced data sets learning".

    Examples
    --------
    >>> rows, plan = im.BorderlineSMOTE(sampling_strategy=0.5, id_col="id").resample(df)
    >>> plan.after
    {0: 900, 1: 450}
    """

    m_neighbors: int = param(10, integer(2), "how many nearest rows tell if a row is at the border")
    kind: str = param(
        "borderline-1",
        choice("borderline-1", "borderline-2"),
        "borderline-2 goes towards any class",
        "Towards a row of another class, a new row goes less than half the way.",
    )

    def _border_rule(self) -> BorderRule:
        return BorderRule(
            m=self.m_neighbors,
            # The paper's DANGER set, between the safe rows and the noise.
            weigh=lambda n_other_class, n_judges: (2 * n_other_class >= n_judges) & (n_other_class < n_judges),
            k=self.k_neighbors,
            towards_any_class=self.kind == "borderline-2",
            without_bases=(
                f"has no borderline rows (other classes being half, but not all, of the {self.m_neighbors} nearest)"
            ),
        )
