"""The base of our stages and our evaluator, which shows an object of this package as pyspark.ml Params.

Our samplers and classifiers are immutable, and pyspark.ml tunes an object by setting Params on copies of it. So an
adapter keeps the object that it was given, and builds a changed one from the Params that were set since.
"""

import dataclasses
from typing import Any

from pyspark.ml.param import Param, Params
from pyspark.ml.util import MLReadable, MLReader, MLWritable, MLWriter
from pyspark.sql import SparkSession

from imbal_spark._utils import params
from imbal_spark.ml.persistence import FunctionReader, FunctionWriter, read_metadata, write_metadata
from imbal_spark.ml.settings_json import encode_settings

_UNCHANGED = "<unchanged>"
"""The default of a nested Param, which leaves the estimator's or sampler's own value as it is.

A copy of that value would be wrong once a grid has replaced the estimator. None would not do, as it is a real value.
"""


class ParamsAdapter(Params, MLReadable, MLWritable):
    """Has a Param for each name of `settings.get_params()`, also for nested ones such as `estimator__max_depth`."""

    def __init__(self, settings: params.Params) -> None:
        super().__init__()
        self._initial_settings = settings
        for field in dataclasses.fields(settings):
            self._add_param(field.name, field.metadata["help"], default=getattr(settings, field.name))
        for name in settings.get_params(deep=True):
            owner, _, nested_name = name.partition("__")
            if nested_name:
                self._add_param(name, f"{nested_name} of the {owner}", default=_UNCHANGED)

    def _add_param(self, name: str, help_text: str, default: Any) -> None:
        param: Param[Any] = Param(self, name, help_text)
        setattr(self, name, param)
        self._defaultParamMap[param] = default
        self._params = None  # pyspark caches its list of Params here, and must now list them again.

    def settings(self) -> Any:
        """Return the object that this one stands for, with the values of the Params that were set.

        Returns
        -------
        object
            For a stage, its sampler or classifier.
        """
        values = {param.name: self.getOrDefault(param) for param in self.params}
        changes = {name: value for name, value in values.items() if not _is_unchanged(value)}
        return self._initial_settings.set_params(**changes)

    def write(self) -> MLWriter:
        """Return pyspark.ml's writer for this object. Settings that JSON cannot hold are refused."""
        self._check_savable()  # This comes before overwriting deletes anything.
        return FunctionWriter(self._save)

    @classmethod
    def read(cls) -> MLReader:
        """Return pyspark.ml's reader for this class."""
        return FunctionReader(cls._load)

    def _save(self, spark: SparkSession, path: str) -> None:
        self._save_data(path)
        write_metadata(spark, path, type(self), self.uid, self.settings())

    @classmethod
    def _load(cls, spark: SparkSession, path: str) -> "ParamsAdapter":
        metadata = read_metadata(spark, path, cls)
        return cls._from_saved(metadata.settings, spark, path)._resetUid(metadata.uid)

    def _check_savable(self) -> None:
        """Raise a `ParameterError` if this object cannot be saved."""
        encode_settings(self.settings())

    def _save_data(self, path: str) -> None:
        """Write what the settings do not hold. Only a fitted model has any."""

    @classmethod
    def _from_saved(cls, settings: Any, spark: SparkSession, path: str) -> "ParamsAdapter":
        """Build the object from its saved settings, and from whatever `_save_data` wrote to `path`."""
        return cls(settings)


def _is_unchanged(value: Any) -> bool:
    return isinstance(value, str) and value == _UNCHANGED  # An array would compare element by element.
