"""pyspark.ml objects whose Params derive from this package's declarations, and how they are saved."""

import dataclasses
import json
import time
from collections.abc import Callable
from typing import Any

from pyspark.ml.param import Param, Params
from pyspark.ml.util import MLReadable, MLReader, MLWritable, MLWriter
from pyspark.sql import SparkSession

from imbal_spark._spark.globs import escape_glob
from imbal_spark._spark.table import is_connect
from imbal_spark._utils import params
from imbal_spark.errors import StorageError
from imbal_spark.ml.plain import from_plain, to_plain

VERSION = 1


class Declared(Params, MLReadable, MLWritable):
    """Has a Param for each field of `declared`, which a grid can tune."""

    def __init__(self, declared: params.Params) -> None:
        super().__init__()
        self._declared = declared
        for field in dataclasses.fields(declared):
            setattr(self, field.name, Param(self, field.name, field.metadata["help"]))
            self._defaultParamMap[getattr(self, field.name)] = getattr(declared, field.name)
        self._params = None

    def settings(self) -> Any:
        """The declared object, with the values of the Params."""
        return dataclasses.replace(self._declared, **{each.name: self.getOrDefault(each) for each in self.params})

    def write(self) -> MLWriter:
        return _Writer(self)

    @classmethod
    def read(cls) -> MLReader:
        return Reader(cls._load)

    @classmethod
    def _load(cls, spark: SparkSession, path: str) -> "Declared":
        metadata = json.loads("".join(row[0] for row in spark.read.text(escape_glob(f"{path}/metadata")).collect()))
        if metadata["class"] != _class_name(cls):
            raise StorageError(f"{path} holds a {metadata['class']}, not a {cls.__name__}. Load it by that class.")
        if metadata["imbal_spark"]["version"] > VERSION:
            raise StorageError(f"{path} was saved by a newer imbal-spark. Upgrade imbal-spark.")
        return cls._restore(from_plain(metadata["imbal_spark"]["settings"]), spark, path)._resetUid(metadata["uid"])

    @classmethod
    def _restore(cls, declared: Any, spark: SparkSession, path: str) -> "Declared":
        return cls(declared)

    def _check_savable(self) -> None:
        to_plain(self.settings())

    def _save_more(self, path: str) -> None:
        """Write what the settings do not hold."""


class Reader(MLReader):
    def __init__(self, load: Callable[[SparkSession, str], Any]) -> None:
        super().__init__()
        self._load = load

    def load(self, path: str) -> Any:
        return self._load(self.sparkSession, path)


class _Writer(MLWriter):
    """pyspark's own writer loses integer keys, and cannot overwrite under Connect."""

    def __init__(self, instance: Declared) -> None:
        super().__init__()
        instance._check_savable()  # before anything is deleted
        self._instance = instance

    def _handleOverwrite(self, path: str) -> None:
        if not is_connect(self.sparkSession):
            return super()._handleOverwrite(path)
        from pyspark.ml.connect.readwrite import RemoteMLWriter

        return RemoteMLWriter.handleOverwrite(path, True)

    def saveImpl(self, path: str) -> None:
        instance, spark = self._instance, self.sparkSession
        metadata = {
            "class": _class_name(type(instance)),
            "timestamp": round(time.time() * 1000),
            "sparkVersion": spark.version,
            "uid": instance.uid,
            "paramMap": {},
            "defaultParamMap": {},
            "imbal_spark": {"version": VERSION, "settings": to_plain(instance.settings())},
        }
        instance._save_more(path)
        spark.createDataFrame([(json.dumps(metadata),)], "value string").coalesce(1).write.text(f"{path}/metadata")


def _class_name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__name__}"
