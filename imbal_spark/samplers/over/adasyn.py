"""ADASYN."""

from dataclasses import dataclass

from imbal_spark._utils.params import integer, param
from imbal_spark._utils.public_api import public_api
from imbal_spark.samplers.over.border import BorderRule, BorderSampler


@public_api()
@dataclass(frozen=True, kw_only=True)
class ADASYN(BorderSampler):
    """SMOTE that uses a row in proportion to the rows of other classes among its nearest neighbours.

    Unlike in imbalanced-learn, each class ends at exactly its target.

    Notes
    -----
    The growing classes are compared with all rows. That takes one Spark action if the table fits a closure, and about
    ten otherwise.

    References
    ----------
    He, Bai, Garcia and Li (2008), "ADASYN: adaptive synthetic sampling approach for imbalanced learning".

    Examples
    --------
    >>> im.ADASYN(id_col="id").fit_resample(df).count()
    1800
    """

    k_parameter = "n_neighbors"

    n_neighbors: int = param(
        5,
        integer(1),
        "how many nearest neighbours judge a row",
        "A new row lies towards one of as many nearest rows of its own class.",
    )

    def _border_rule(self) -> BorderRule:
        return BorderRule(
            m=self.n_neighbors,
            weigh=lambda n_other_class, n_neighbors: n_other_class,
            k=self.n_neighbors,
            towards_any_class=False,
            without_bases=f"has no row with another class among its {self.n_neighbors} nearest",
        )
