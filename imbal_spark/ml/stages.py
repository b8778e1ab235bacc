"""Samplers, classifiers and fitted models as pyspark.ml stages."""

from dataclasses import dataclass, replace
from typing import Any

from pyspark import ml
from pyspark.sql import DataFrame, SparkSession

from imbal_spark._features.choice import FeatureParams
from imbal_spark._spark.plans import fold_columns
from imbal_spark._spark.table import Table, is_vector
from imbal_spark._utils.params import NUMBER, param
from imbal_spark._utils.public_api import public_api
from imbal_spark.errors import ParameterError
from imbal_spark.ml.base import ParamsAdapter
from imbal_spark.models.base import Classifier
from imbal_spark.models.fitted import AddedColumns
from imbal_spark.models.model import Model, load_model
from imbal_spark.samplers.base import BaseSampler

DEFAULT_FEATURES_COL = "features"
"""Where pyspark.ml's estimators look for the assembled vector."""


@public_api()
def as_stage(method: BaseSampler | Classifier | Model) -> Any:
    """Make a pyspark.ml stage of a sampler, a classifier or a fitted model.

    `Pipeline` does this by itself. You need it to name a parameter in a grid, or to put a classifier or a model in a
    stock pipeline.

    Parameters
    ----------
    method : sampler, classifier or Model
        An object of this package. A stage that `as_stage` has made is returned as it is.

    Returns
    -------
    pyspark.ml.Estimator or pyspark.ml.Model
        The stage of a sampler or classifier has a Param for each name that `get_params()` gives. Those include nested
        names such as `estimator__max_depth` and `sampler__k_neighbors`, if the classifier was given an estimator or a
        sampler. A nested Param reads "<unchanged>" until it is set. `settings()` returns the sampler or classifier,
        with all values in place. The stage of a fitted model has the Params `threshold`, `probability_col` and
        `prediction_col`, and `to_model()` returns the model.

    Notes
    -----
    Making a stage runs no Spark action. A stage is saved as JSON, so it cannot be saved with a function, a pickled
    member, or an estimator from outside scikit-learn.

    Examples
    --------
    >>> from pyspark.ml.tuning import ParamGridBuilder
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> stage = im.ml.as_stage(im.ResampledClassifier(sampler=im.SMOTE(), estimator=DecisionTreeClassifier()))
    >>> builder = ParamGridBuilder().addGrid(stage.estimator__max_depth, [2, 3])
    >>> grid = builder.addGrid(stage.sampler__k_neighbors, [3, 9]).build()
    >>> stage.copy(grid[0]).settings().estimator
    DecisionTreeClassifier(max_depth=2)
    """
    if isinstance(method, ParamsAdapter):
        return method
    if isinstance(method, BaseSampler):
        return SamplerStage(method)
    if isinstance(method, Classifier):
        return ClassifierStage(method)
    if isinstance(method, Model):
        return ModelStage(Scoring() if method.threshold is None else Scoring(threshold=method.threshold), method)
    raise ParameterError(f"as_stage takes a sampler, a classifier or a model of imbal_spark, not {method!r}.")


def with_default_features(method: Any, df: DataFrame, features_col: str = DEFAULT_FEATURES_COL) -> Any:
    """Return the sampler or classifier with the features that it should use in a pipeline.

    One that names no features takes the assembled vector if there is one, as pyspark.ml's estimators do.
    """
    if not isinstance(method, FeatureParams) or method.feature_cols:
        return method
    if any(field.name == features_col and is_vector(field.type) for field in Table.of(df).fields):
        return replace(method, feature_cols=[features_col])
    # CrossValidator drops the metadata that keeps a fold column from being a feature.
    return replace(method, exclude_cols=(*method.exclude_cols, *fold_columns(df)))


# Saved stages record the Python paths of the four classes below. Moving or renaming one would stop them from loading.


class SamplerStage(ParamsAdapter, ml.Estimator):
    """Holds a sampler. Only our `Pipeline` can run it, since a stock one has no stage for training alone."""

    def _fit(self, dataset: DataFrame) -> Any:
        return self.settings().fit(dataset)  # A sampler's `fit` raises an error that names our Pipeline.


class ClassifierStage(ParamsAdapter, ml.Estimator):
    """Holds a classifier, and works in any pipeline."""

    def _fit(self, dataset: DataFrame) -> "ModelStage":
        classifier = with_default_features(self.settings(), dataset)
        return as_stage(classifier.fit(dataset))


@dataclass(frozen=True, kw_only=True)
class Scoring(AddedColumns):
    """The settings of a `ModelStage`."""

    threshold: float = param(0.5, NUMBER, "the least probability that is predicted as positive")


class ModelStage(ParamsAdapter, ml.Model):
    """Holds a fitted model. It is saved in the model's own format, in the subfolder `model/`."""

    def __init__(self, settings: Scoring, model: Model) -> None:
        super().__init__(settings)
        self._model = model

    def to_model(self) -> Model:
        """Return the fitted model.

        Returns
        -------
        Model
            The model, with this stage's threshold.
        """
        threshold = self.settings().threshold
        own_threshold = Scoring().threshold if self._model.threshold is None else self._model.threshold
        if threshold == own_threshold:
            return self._model  # No other threshold was asked for, so it keeps any rule of costs.
        return self._model.with_threshold(threshold)

    def _transform(self, dataset: DataFrame) -> DataFrame:
        scoring: Scoring = self.settings()
        return self.to_model().transform(
            dataset, probability_col=scoring.probability_col, prediction_col=scoring.prediction_col
        )

    def _check_savable(self) -> None:
        if any(member.pickled for member in self._model.ensembles.members):
            raise ParameterError(
                "This model's members can be saved only as pickles, which a pipeline does not hold. Use trees or "
                "linear models, or save stage.to_model() by itself with allow_pickle=True."
            )

    def _save_data(self, path: str) -> None:
        self.to_model().save(f"{path}/model")

    @classmethod
    def _from_saved(cls, settings: Any, spark: SparkSession, path: str) -> "ModelStage":
        return cls(settings, load_model(spark, f"{path}/model"))
