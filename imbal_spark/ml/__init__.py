"""Samplers, classifiers and exact metrics for pyspark.ml.

- `pipeline`: `Pipeline` and `make_pipeline`, which resample in `fit` only.
- `stages`: `as_stage`, and the stages that hold a sampler, a classifier or a fitted model.
- `evaluator`: `Evaluator`, with exact metrics.
- `preparation`, `weighting` and `fitting`: how a pipeline checks and rewires its stages, and then fits them.
- `stage_roles`: what a stage of any library does, as far as its Params tell.
- `real_rows`: a pipeline's rows as they would be without its samplers, and the class priors.
- `base`, `persistence` and `settings_json`: Params that derive from our declarations, and how they are saved.

The names in `__all__` are public. Nothing else is for other packages.
"""

from imbal_spark import _require_spark

_require_spark()

from imbal_spark.ml.evaluator import Evaluator  # noqa: E402
from imbal_spark.ml.pipeline import Pipeline, make_pipeline  # noqa: E402
from imbal_spark.ml.stages import as_stage  # noqa: E402

__all__ = ["Evaluator", "Pipeline", "as_stage", "make_pipeline"]
