"""A model's files through Spark, which reaches any file system."""

from collections.abc import Iterable
from dataclasses import dataclass

from pyspark.errors import PySparkRuntimeError
from pyspark.sql import SparkSession

from imbal_spark._spark.failures import SPARK_ERRORS
from imbal_spark._spark.frames import has_files
from imbal_spark._spark.globs import escape_glob
from imbal_spark.errors import ParameterError
from imbal_spark.models.store import Part

_PARTS_SCHEMA = "name string, part int, data binary"


@dataclass
class SparkFiles:
    spark: SparkSession
    read_errors: tuple[type[Exception], ...] = SPARK_ERRORS

    def has_files(self, path: str) -> bool:
        return has_files(self.spark, path)

    def read_text(self, folder: str) -> str:
        return "".join(file.value for file in self.spark.read.text(escape_glob(folder), wholetext=True).collect())

    def write_text(self, folder: str, text: str) -> None:
        self.spark.createDataFrame([(text,)], "value string").coalesce(1).write.text(folder, compression="none")

    def read_parts(self, folder: str) -> Iterable[Part]:
        rows = self.spark.read.schema(_PARTS_SCHEMA).parquet(escape_glob(folder)).collect()
        return [(row.name, row.part, row.data) for row in rows]

    def write_parts(self, folder: str, parts: list[Part]) -> None:
        rows = [(name, number, bytearray(data)) for name, number, data in parts]
        self.spark.createDataFrame(rows, _PARTS_SCHEMA).coalesce(1).write.parquet(folder)


def session_to_save_with() -> SparkSession:
    try:
        return SparkSession.active()
    except PySparkRuntimeError:
        raise ParameterError(
            "A model is saved through Spark, but no session is active. "
            "Start one with SparkSession.builder.getOrCreate()."
        ) from None
