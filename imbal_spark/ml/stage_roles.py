"""What a pipeline's stage does. For a stage of another library, such as MLlib or xgboost.spark, its Params tell."""

from typing import Any, NamedTuple

from pyspark import ml

from imbal_spark.ml.stages import SamplerStage


class ColumnPair(NamedTuple):
    """A column that a stage reads, and the column that it makes from it."""

    input_col: str
    output_col: str


def is_sampler(stage: Any) -> bool:
    return isinstance(stage, SamplerStage)


def is_learner(stage: Any) -> bool:
    """Whether the stage learns anything from the rows, as a scaler or a classifier does."""
    return isinstance(stage, ml.Estimator) and not is_sampler(stage)


def is_predictor(stage: Any) -> bool:
    """Whether the stage is another library's, and learns to predict the label. RFormula and selectors only read it."""
    return isinstance(stage, ml.Estimator) and stage.hasParam("labelCol") and stage.hasParam("predictionCol")


def column_pairs(stage: Any) -> list[ColumnPair]:
    """Return the columns that the stage makes from one input column each."""
    values = {param.name: value for param, value in stage.extractParamMap().items()}
    input_cols = [values.get("inputCol"), *values.get("inputCols", [])]
    output_cols = [values.get("outputCol"), *values.get("outputCols", [])]
    # The lists differ in length for a stage such as VectorAssembler, which makes one column from many.
    pairs = zip(input_cols, output_cols, strict=False)
    return [ColumnPair(input_col, output_col) for input_col, output_col in pairs if input_col and output_col]
