"""A pipeline that resamples in `fit` only."""

from collections.abc import Iterable
from typing import Any

from pyspark import ml
from pyspark.ml.util import MLReader
from pyspark.sql import DataFrame, SparkSession

from imbal_spark._spark.failures import translate_errors
from imbal_spark._spark.table import Table
from imbal_spark._utils.public_api import public_api
from imbal_spark.errors import ParameterError
from imbal_spark.ml.fitting import fit_stages
from imbal_spark.ml.persistence import FunctionReader
from imbal_spark.ml.preparation import check_stage_types, prepare_stages
from imbal_spark.ml.stages import as_stage
from imbal_spark.models.base import Classifier
from imbal_spark.models.model import Model
from imbal_spark.samplers.base import BaseSampler


# Saved pipelines record this class's Python path. Moving or renaming it would stop them from loading.
@public_api()
class Pipeline(ml.Pipeline):
    """A pyspark.ml pipeline that may hold samplers, and resamples in `fit` only.

    `fit` returns a stock `PipelineModel` without the samplers, so scoring keeps every row. To cross-validate, give the
    whole pipeline to a `CrossValidator`, which then resamples the training folds alone.

    Parameters
    ----------
    stages : list, optional
        Stages of pyspark.ml, and samplers, classifiers and fitted models of this package, in the order that they run.

    Notes
    -----
    - A sampler or classifier that names no `feature_cols` uses the features vector, if an earlier stage has made one.
    - A stage that indexes the label learns from the rows as they were before resampling, so each class has the same
      index with a sampler as without.
    - A `ClassWeighter`'s weights go to the estimators after it.
    - Samplers right before a `ResampledClassifier` run inside it, so that it calibrates on real rows.
    - With a sampler before a two-class MLlib model, `fit` runs one more Spark action than its stages do. It records
      the class priors in the fitted model, for `correct_prior`.

    Load a saved pipeline with this class's `load`.

    Examples
    --------
    >>> from pyspark.ml.classification import LogisticRegression
    >>> from pyspark.ml.feature import VectorAssembler
    >>> assembler = VectorAssembler(inputCols=["x0", "x1", "x2", "x3"], outputCol="features")
    >>> pipeline = im.ml.Pipeline(stages=[im.RandomUnderSampler(), assembler, LogisticRegression(maxIter=2)])
    >>> fitted = pipeline.fit(df)
    >>> len(fitted.stages)
    2
    >>> fitted.transform(df).count()
    1000
    """

    def _set(self, **values: Any) -> "Pipeline":
        """The constructor, `setStages` and `setParams` all come here, where our own objects become stages."""
        if values.get("stages") is not None:
            values["stages"] = _as_stages(values["stages"])
        return super()._set(**values)

    @translate_errors()
    def _fit(self, dataset: DataFrame) -> ml.PipelineModel:
        Table.of(dataset)  # It refuses what is not a Spark DataFrame.
        return fit_stages(prepare_stages(self.getStages()), dataset)

    @classmethod
    def read(cls) -> MLReader:  # type: ignore[override]
        """Return pyspark.ml's reader for this class. The inherited one would return a stock Pipeline."""

        def load(spark: SparkSession, path: str) -> Pipeline:
            stock = ml.Pipeline.read().session(spark).load(path)
            return cls(stages=stock.getStages())._resetUid(stock.uid)

        return FunctionReader(load)


def _as_stages(stages: Any) -> list[Any]:
    if not isinstance(stages, Iterable):
        raise ParameterError(f"stages must be a list, not {stages!r}. Put it in brackets, or use make_pipeline.")
    return [as_stage(stage) if isinstance(stage, BaseSampler | Classifier | Model) else stage for stage in stages]


@public_api()
def make_pipeline(*stages: Any) -> Pipeline:
    """Make a `Pipeline` of the given stages, as imbalanced-learn's function of this name does.

    Parameters
    ----------
    *stages : pyspark.ml stages, samplers, classifiers or fitted models
        The stages, in the order that they run. A scikit-learn estimator is no stage: give it to a classifier, as in
        `ResampledClassifier(estimator=...)`.

    Returns
    -------
    Pipeline
        The same as `Pipeline(stages=[...])`. It resamples in `fit` only.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> pipeline = im.make_pipeline(im.SMOTE(), im.ResampledClassifier(estimator=LogisticRegression()))
    >>> [type(stage.settings()).__name__ for stage in pipeline.getStages()]
    ['SMOTE', 'ResampledClassifier']
    """
    pipeline = Pipeline(stages=list(stages))
    check_stage_types(pipeline.getStages())
    return pipeline
