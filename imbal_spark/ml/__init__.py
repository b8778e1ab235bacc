"""Samplers, classifiers and exact metrics for pyspark.ml."""

from imbal_spark import _require_spark

_require_spark()

from imbal_spark.ml.evaluator import Evaluator  # noqa: E402
from imbal_spark.ml.pipeline import Pipeline  # noqa: E402
from imbal_spark.ml.stages import as_stage  # noqa: E402

__all__ = ["Evaluator", "Pipeline", "as_stage"]
