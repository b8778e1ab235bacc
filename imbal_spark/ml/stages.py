"""Samplers and classifiers as pipeline stages."""

from dataclasses import dataclass, replace
from typing import Any

from pyspark.ml import Estimator
from pyspark.ml import Model as SparkModel
from pyspark.sql import DataFrame, SparkSession

from imbal_spark._features.choice import FeatureParams
from imbal_spark._spark.plans import fold_columns
from imbal_spark._spark.table import is_vector
from imbal_spark._utils.params import NUMBER, param
from imbal_spark.errors import ParameterError
from imbal_spark.ml.declared import Declared
from imbal_spark.models.base import Classifier
from imbal_spark.models.model import AddedColumns, Model, load_model
from imbal_spark.samplers.base import BaseSampler


def as_stage(method: BaseSampler | Classifier | Model) -> Any:
    """A sampler, classifier or fitted model as a pyspark.ml stage. Its parameters are Params of the same names."""
    if isinstance(method, Declared):
        return method
    if isinstance(method, BaseSampler):
        return SamplerStage(method)
    if isinstance(method, Classifier):
        return ClassifierStage(method)
    if isinstance(method, Model):
        return ModelStage(Scoring(threshold=method.threshold), method)
    raise ParameterError(f"as_stage takes a sampler, a classifier or a model of imbal_spark, not {method!r}.")


def with_features(method: Any, df: DataFrame, vector: str = "features") -> Any:
    """A method that names no features takes the assembled vector if there is one, as pyspark.ml's estimators do."""
    if not isinstance(method, FeatureParams) or method.feature_cols:
        return method
    if any(field.name == vector and is_vector(field.dataType) for field in df.schema.fields):
        return replace(method, feature_cols=[vector])
    # CrossValidator drops the metadata that keeps a fold column from being a feature.
    return replace(method, exclude_cols=(*method.exclude_cols, *fold_columns(df)))


class SamplerStage(Declared, Estimator):
    def _fit(self, dataset: DataFrame) -> Any:
        return self.settings().fit(dataset)  # which refuses


class ClassifierStage(Declared, Estimator):
    def _fit(self, dataset: DataFrame) -> "ModelStage":
        return as_stage(with_features(self.settings(), dataset).fit(dataset))


@dataclass(frozen=True, kw_only=True)
class Scoring(AddedColumns):
    threshold: float = param(0.5, NUMBER, "the least probability that is predicted as positive")


class ModelStage(Declared, SparkModel):
    def __init__(self, declared: Scoring, model: Model) -> None:
        super().__init__(declared)
        self._model = model

    def to_model(self) -> Model:
        return self._model.with_threshold(self.settings().threshold)

    def _transform(self, dataset: DataFrame) -> DataFrame:
        names = self.settings()
        return self.to_model().transform(
            dataset, probability_col=names.probability_col, prediction_col=names.prediction_col
        )

    def _check_savable(self) -> None:
        if any(member.pickled for member in self._model.ensemble.members):
            raise ParameterError(
                "This model's members can be saved only as pickles, which a pipeline does not hold. Use trees or "
                "linear models, or save stage.to_model() by itself with allow_pickle=True."
            )

    def _save_more(self, path: str) -> None:
        self.to_model().save(f"{path}/model")

    @classmethod
    def _restore(cls, declared: Any, spark: SparkSession, path: str) -> "ModelStage":
        return cls(declared, load_model(spark, f"{path}/model"))
