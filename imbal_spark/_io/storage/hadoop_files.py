"""Files on classic Spark, through Hadoop's FileSystem API in the driver's JVM."""

import os
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from pyspark.sql import SparkSession

from imbal_spark._io.storage.files import MovableFiles
from imbal_spark._io.storage.mounted_files import MountedFiles
from imbal_spark._io.storage.paths import without_scheme


class HadoopFiles(MovableFiles):
    """Every file system that the session's Hadoop configuration knows, the local one included."""

    def __init__(self, spark: SparkSession) -> None:
        self._jvm: Any = spark._jvm
        self._conf = spark._jsparkSession.sessionState().newHadoopConf()

    def resolve(self, path: str) -> str:
        file_system, hadoop_path = self._locate(path)
        qualified = file_system.makeQualified(hadoop_path)
        if qualified.toUri().getScheme() == "file":
            return f"file:{os.path.realpath(qualified.toUri().getPath())}"
        return str(qualified)

    def matches(self, pattern: str) -> list[str]:
        file_system, hadoop_path = self._locate(pattern)
        if file_system.exists(hadoop_path):
            return [str(file_system.makeQualified(hadoop_path))]
        if not hadoop_path.isAbsolute():
            # Hadoop would take the name of the working folder as part of the pattern.
            working_folder = self.escape(str(file_system.getWorkingDirectory()))
            file_system, hadoop_path = self._locate(f"{working_folder}/{pattern}")
        statuses = file_system.globStatus(hadoop_path) or ()
        return [str(status.getPath()) for status in statuses]

    def exists(self, path: str) -> bool:
        file_system, hadoop_path = self._locate(path)
        return file_system.exists(hadoop_path)

    def rename(self, source: str, target: str) -> None:
        file_system, source_path = self._locate(source)
        _, target_path = self._locate(target)
        if not file_system.rename(source_path, target_path):
            raise OSError(f"Cannot rename {source} to {target}")

    def walk(self, folder: str) -> Iterator[tuple[str, float]]:
        if folder.startswith("file:"):
            # Hadoop would follow links, pass over broken ones, and stop at a name with a colon.
            yield from MountedFiles().walk(without_scheme(folder))
            return
        file_system, hadoop_path = self._locate(folder)
        root = without_scheme(str(file_system.makeQualified(hadoop_path)))
        recursive = True
        statuses = file_system.listFiles(hadoop_path, recursive)
        while statuses.hasNext():
            status = statuses.next()
            relative_path = without_scheme(str(status.getPath())).removeprefix(root).lstrip("/")
            yield relative_path, status.getModificationTime()

    def copy_file(self, source: str, target: str) -> None:
        source_system, source_path = self._locate(source)
        target_system, target_path = self._locate(target)
        delete_source = False
        file_util = self._jvm.org.apache.hadoop.fs.FileUtil
        file_util.copy(source_system, source_path, target_system, target_path, delete_source, self._conf)

    def delete(self, path: str) -> None:
        file_system, hadoop_path = self._locate(path)
        recursive = True
        if not file_system.delete(hadoop_path, recursive) and file_system.exists(hadoop_path):
            raise OSError(f"Cannot delete {path}")

    def write(self, path: str, content: bytes) -> None:
        file_system, hadoop_path = self._locate(path)
        with closing(file_system.create(hadoop_path)) as stream:
            stream.write(content)

    def read_texts(self, pattern: str) -> dict[str, str]:
        file_system, hadoop_path = self._locate(pattern)
        statuses = file_system.globStatus(hadoop_path) or ()
        files = [status.getPath() for status in statuses if status.isFile()]
        return {str(file): self._read_text(file_system, file) for file in files}

    def _read_text(self, file_system: Any, file: Any) -> str:
        with closing(file_system.open(file)) as stream:
            content = self._jvm.org.apache.hadoop.io.IOUtils.readFullyToByteArray(stream)
        return content.decode(errors="replace")

    def _locate(self, path: str) -> tuple[Any, Any]:
        """Return Hadoop's `FileSystem` and `Path` objects for a path."""
        hadoop_path = self._jvm.org.apache.hadoop.fs.Path(path)
        file_system = hadoop_path.getFileSystem(self._conf)
        if hadoop_path.toUri().getScheme() == "file":
            # The usual local file system leaves a checksum beside each file, and refuses the file once a user edits it.
            file_system = file_system.getRawFileSystem()
        return file_system, hadoop_path
