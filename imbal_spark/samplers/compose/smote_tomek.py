"""SMOTE followed by Tomek links."""

from dataclasses import dataclass

from imbal_spark._utils.params import param
from imbal_spark._utils.public_api import public_api
from imbal_spark.samplers.base import sampler_of_type
from imbal_spark.samplers.compose.base import SMOTEThenCleaner
from imbal_spark.samplers.under.tomek_links import TomekLinks


@public_api()
@dataclass(frozen=True, kw_only=True)
class SMOTETomek(SMOTEThenCleaner):
    """Run `SMOTE`, and then drop both ends of each Tomek link.

    Notes
    -----
    Once the classes are balanced, the search for links is quadratic in all rows.

    References
    ----------
    Batista, Prati and Monard (2004), "A study of the behavior of several methods for balancing machine learning
    training data".

    Examples
    --------
    >>> rows, plan = im.SMOTETomek(k_neighbors=3, id_col="id").resample(df)
    >>> plan.after[0] == plan.after[1] < 900
    True
    """

    tomek: TomekLinks | None = param(None, sampler_of_type(TomekLinks), "the cleaning; by default of all classes")

    def _make_cleaner(self) -> TomekLinks:
        return self.tomek or TomekLinks(sampling_strategy="all")
