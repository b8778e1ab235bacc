"""Choosing the storage that serves a path in a session."""

from pyspark.sql import SparkSession

from imbal_spark._io.storage.base import TABLE_PREFIX, Storage
from imbal_spark._io.storage.files import Files
from imbal_spark._io.storage.hadoop_files import HadoopFiles
from imbal_spark._io.storage.mounted_files import MountedFiles
from imbal_spark._io.storage.paths import is_local
from imbal_spark._io.storage.server_files import ServerFiles
from imbal_spark._io.storage.tables import Tables
from imbal_spark._spark.table import is_connect


def storage_of(spark: SparkSession, path: str) -> Storage:
    """Return the catalog for `table:NAME`, and the file system for any other path."""
    if path.startswith(TABLE_PREFIX):
        return Tables(spark)
    return files_of(spark, path)


def files_of(spark: SparkSession, path: str) -> Files:
    """Return the file system of a path. Spark Connect has no JVM, and so cannot use Hadoop's API."""
    if not is_connect(spark):
        return HadoopFiles(spark)
    if is_local(path):
        return MountedFiles()
    return ServerFiles(spark)
