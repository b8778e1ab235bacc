"""Files that only a Spark Connect server reaches, through the DataFrame API."""

import posixpath
from urllib.parse import unquote

from pyspark.sql import SparkSession

from imbal_spark._io.storage.files import Files
from imbal_spark._io.storage.paths import without_scheme
from imbal_spark._spark.frames import has_files, matching_files


class ServerFiles(Files):
    """A URI under Spark Connect. DataFrames can list, read and write files there, but not rename or delete them."""

    def __init__(self, spark: SparkSession) -> None:
        self._spark = spark

    def resolve(self, path: str) -> str:
        plain_path = without_scheme(path)
        scheme_and_host = path.removesuffix(plain_path)
        return scheme_and_host + posixpath.normpath(plain_path or "/")

    def matches(self, pattern: str) -> list[str]:
        if self.exists(pattern):
            return [pattern]
        plain_pattern = without_scheme(pattern)
        scheme_and_host = pattern.removesuffix(plain_pattern)
        # Spark gives the files below each match, so their paths are cut back to the depth of the pattern.
        depth = len(plain_pattern.rstrip("/").split("/"))
        matches = set()
        for file in matching_files(self._spark, pattern):
            names = without_scheme(unquote(file)).split("/")
            matches.add(scheme_and_host + "/".join(names[:depth]))
        return sorted(matches)

    def exists(self, path: str) -> bool:
        return has_files(self._spark, path)

    def write(self, path: str, content: bytes) -> None:
        """Write a folder of that name with one part file, as Spark cannot write a single file."""
        self.write_as_part(path, content)

    def write_as_part(self, folder: str, content: bytes) -> None:
        text = self._spark.createDataFrame([(content.decode().rstrip(),)], "value string")
        text.coalesce(1).write.text(folder)

    def read_texts(self, pattern: str) -> dict[str, str]:
        if not matching_files(self._spark, pattern):
            return {}
        texts = self._spark.read.text(pattern, wholetext=True, recursiveFileLookup=True)
        rows = texts.select("_metadata.file_path", "value").collect()
        return {unquote(file): text for file, text in rows}
