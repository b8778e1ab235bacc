"""Saving and loading in pyspark.ml's layout: a folder whose `metadata/` holds one line of JSON.

pyspark.ml reads the class and the uid from that line, and then calls the class's own reader. Our settings stand under a
key of their own, because pyspark's `paramMap` turns integer keys into text and cannot hold an estimator.

The class is recorded by its Python path. Every class that can be saved must therefore keep its module and its name, or
what earlier releases saved would no longer load.
"""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pyspark.ml.util import MLReader, MLWriter
from pyspark.sql import SparkSession

from imbal_spark._spark.globs import escape_glob
from imbal_spark._spark.table import is_connect
from imbal_spark._utils.params import Params
from imbal_spark.errors import StorageError
from imbal_spark.ml.settings_json import class_path, decode_settings, encode_settings

FORMAT_VERSION = 1
"""Raise it when an earlier release would misread what is saved. That release then asks for an upgrade."""


@dataclass(frozen=True)
class Metadata:
    """What a saved stage or evaluator is built from again."""

    uid: str
    settings: Params


def write_metadata(spark: SparkSession, path: str, saved_class: type, uid: str, settings: Params) -> None:
    metadata = {
        "class": class_path(saved_class),
        "timestamp": round(time.time() * 1000),  # pyspark.ml counts milliseconds.
        "sparkVersion": spark.version,
        "uid": uid,
        "paramMap": {},
        "defaultParamMap": {},
        "imbal_spark": {"version": FORMAT_VERSION, "settings": encode_settings(settings)},
    }
    one_line = spark.createDataFrame([(json.dumps(metadata),)], "value string")
    one_line.coalesce(1).write.text(f"{path}/metadata")


def read_metadata(spark: SparkSession, path: str, expected_class: type) -> Metadata:
    lines = spark.read.text(escape_glob(f"{path}/metadata")).collect()
    metadata = json.loads("".join(line[0] for line in lines))
    if metadata["class"] != class_path(expected_class):
        raise StorageError(
            f"{path} holds a {metadata['class']}, not a {expected_class.__name__}. Load it by that class."
        )
    if metadata["imbal_spark"]["version"] > FORMAT_VERSION:
        raise StorageError(f"{path} was saved by a newer imbal-spark. Upgrade imbal-spark.")
    return Metadata(metadata["uid"], decode_settings(metadata["imbal_spark"]["settings"]))


class FunctionReader(MLReader):
    """A pyspark.ml reader that calls `load(spark, path)`."""

    def __init__(self, load: Callable[[SparkSession, str], Any]) -> None:
        super().__init__()
        self._load = load

    def load(self, path: str) -> Any:
        return self._load(self.sparkSession, path)


class FunctionWriter(MLWriter):
    """A pyspark.ml writer that calls `save(spark, path)`. Unlike the stock one, it can overwrite under Connect."""

    def __init__(self, save: Callable[[SparkSession, str], None]) -> None:
        super().__init__()
        self._save = save

    def saveImpl(self, path: str) -> None:
        self._save(self.sparkSession, path)

    def _handleOverwrite(self, path: str) -> None:
        if is_connect(self.sparkSession):
            from pyspark.ml.connect.readwrite import RemoteMLWriter  # Spark 3.5 lacks it.

            RemoteMLWriter.handleOverwrite(path, True)
        else:
            super()._handleOverwrite(path)
