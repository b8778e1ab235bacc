"""SMOTE followed by edited nearest neighbours."""

from dataclasses import dataclass
from typing import Any

from imbal_spark._utils.params import from_settings, param
from imbal_spark._utils.public_api import public_api
from imbal_spark.samplers.base import sampler_of_type
from imbal_spark.samplers.compose.base import SMOTEThenCleaner, changed_params
from imbal_spark.samplers.under.edited import EditedNearestNeighbours, EditingParams

_EDITING_DEFAULTS = EditingParams().get_params()


@public_api()
@dataclass(frozen=True, kw_only=True)
class SMOTEENN(EditingParams, SMOTEThenCleaner):
    """Run `SMOTE`, and then drop the rows of any class whose nearest neighbours are of other classes.

    Notes
    -----
    Once the classes are balanced, the search for those neighbours is quadratic in all rows.

    References
    ----------
    Batista, Prati and Monard (2004), "A study of the behavior of several methods for balancing machine learning
    training data".

    Examples
    --------
    >>> rows, plan = im.SMOTEENN(kind_sel="mode", id_col="id").resample(df)
    >>> 100 < plan.after[1] <= 900
    True
    """

    enn: EditedNearestNeighbours | None = param(
        None,
        sampler_of_type(EditedNearestNeighbours),
        "the cleaning; by default of all classes",
        "Its n_neighbors and kind_sel become this sampler's own parameters.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.enn:
            editing = from_settings(EditingParams, self.enn.get_params())
            self._adopt_params(changed_params(editing), source="enn")
            object.__setattr__(self, "enn", self.enn.set_params(**_EDITING_DEFAULTS))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        # The nested values of the adopted parameters are defaults that have no effect.
        adopted = {f"enn__{name}" for name in _EDITING_DEFAULTS}
        return {name: value for name, value in super().get_params(deep).items() if name not in adopted}

    def _make_cleaner(self) -> EditedNearestNeighbours:
        cleaner = self.enn or EditedNearestNeighbours(sampling_strategy="all")
        return cleaner.set_params(n_neighbors=self.n_neighbors, kind_sel=self.kind_sel)
