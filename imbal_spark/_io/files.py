"""Paths, on any file system that Spark reaches."""

import glob
import os
import posixpath
import re
import shutil
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse

from pyspark.sql import SparkSession

from imbal_spark._io.places import TABLE, Places
from imbal_spark._io.tables import Tables
from imbal_spark._spark.failures import SPARK_ERRORS
from imbal_spark._spark.frames import has_files, matching_files
from imbal_spark._spark.globs import escape_glob
from imbal_spark._spark.table import is_connect

FILE_ERRORS: tuple[type[Exception], ...] = (OSError, *SPARK_ERRORS)


class Files(Places):
    @abstractmethod
    def write(self, path: str, content: bytes) -> None: ...

    @abstractmethod
    def read_texts(self, pattern: str) -> dict[str, str]:
        """The text of each small file that the pattern matches, by its path."""

    def write_as_part(self, folder: str, content: bytes) -> None:
        """Write a folder with one part file."""
        self.write(f"{folder}/part-00000", content)

    def escape(self, path: str) -> str:
        """The pattern that matches this path alone."""
        return escape_glob(path)

    def holdings(self, path: str) -> list[str]:
        return []

    def own_format(self, path: str) -> str | None:
        return "delta" if self.exists(f"{path}/_delta_log") else None


class MovableFiles(Files):
    """Files with an API of their own, so that they can be listed, moved and deleted."""

    @abstractmethod
    def walk(self, folder: str) -> Iterator[tuple[str, float]]:
        """The relative path and time of change of each file at any depth, hidden or not. A file holds itself, as ""."""

    @abstractmethod
    def rename(self, source: str, target: str) -> None: ...

    @abstractmethod
    def copy_file(self, source: str, target: str) -> None: ...

    @abstractmethod
    def delete(self, path: str) -> None: ...

    def move(self, source: str, target: str) -> None:
        """Move a folder to a free path, by copying where it cannot be renamed. A failure loses no file."""
        try:
            self.rename(source, target)
        except FILE_ERRORS:
            # Whatever is there is another job's, or the half of this folder that an object store has moved.
            if self.exists(target):
                raise
            self._copy_folder(source, target)
            self.delete(source)

    def _copy_folder(self, source: str, target: str) -> None:
        # Readers take _SUCCESS to mean that the folder is whole, so it comes last.
        names = sorted((name for name, _ in self.walk(source)), key=lambda name: name.endswith("_SUCCESS"))
        try:
            for name in names:
                self.copy_file(f"{source}/{name}", f"{target}/{name}")
        except BaseException:
            self.delete(target)
            raise


def places_of(spark: SparkSession, path: str) -> Places:
    return Tables(spark) if path.startswith(TABLE) else files_of(spark, path)


def files_of(spark: SparkSession, path: str) -> Files:
    if not is_connect(spark):
        return _HadoopFiles(spark)
    return _MountedFiles() if is_local(path) else _ServerFiles(spark)


def is_local(path: str) -> bool:
    return urlparse(path).scheme in ("", "file")


def without_scheme(path: str) -> str:
    """The path of a URI. A URL parser would cut it at a ? or #, which Hadoop takes as part of a name."""
    return re.sub(r"^[A-Za-z][\w+.-]*:(//[^/]*)?(?=/|$)", "", path)


class _HadoopFiles(MovableFiles):
    def __init__(self, spark: SparkSession) -> None:
        self._jvm: Any = spark._jvm
        self._conf = spark._jsparkSession.sessionState().newHadoopConf()

    def _open(self, path: str) -> tuple[Any, Any]:
        handle = self._jvm.org.apache.hadoop.fs.Path(path)
        system = handle.getFileSystem(self._conf)
        # The local file system would leave a checksum beside each file, and refuse the file once a user edits it.
        return system.getRawFileSystem() if handle.toUri().getScheme() == "file" else system, handle

    def resolve(self, path: str) -> str:
        system, handle = self._open(path)
        full = system.makeQualified(handle)
        return f"file:{os.path.realpath(full.toUri().getPath())}" if full.toUri().getScheme() == "file" else str(full)

    def matches(self, pattern: str) -> list[str]:
        system, handle = self._open(pattern)
        if system.exists(handle):
            return [str(system.makeQualified(handle))]
        if not handle.isAbsolute():
            # Hadoop would take the name of the working folder as part of the pattern.
            system, handle = self._open(f"{self.escape(str(system.getWorkingDirectory()))}/{pattern}")
        return [str(status.getPath()) for status in system.globStatus(handle) or ()]

    def exists(self, path: str) -> bool:
        system, handle = self._open(path)
        return system.exists(handle)

    def rename(self, source: str, target: str) -> None:
        system, handle = self._open(source)
        if not system.rename(handle, self._open(target)[1]):
            raise OSError(f"Cannot rename {source} to {target}")

    def walk(self, folder: str) -> Iterator[tuple[str, float]]:
        if folder.startswith("file:"):
            # Hadoop would follow links, pass over broken ones, and stop at a name with a colon.
            yield from _MountedFiles().walk(without_scheme(folder))
            return
        system, handle = self._open(folder)
        root = without_scheme(str(system.makeQualified(handle)))
        found = system.listFiles(handle, True)
        while found.hasNext():
            status = found.next()
            yield without_scheme(str(status.getPath())).removeprefix(root).lstrip("/"), status.getModificationTime()

    def copy_file(self, source: str, target: str) -> None:
        system, handle = self._open(source)
        delete_source = False
        self._jvm.org.apache.hadoop.fs.FileUtil.copy(system, handle, *self._open(target), delete_source, self._conf)

    def delete(self, path: str) -> None:
        system, handle = self._open(path)
        if not system.delete(handle, True) and system.exists(handle):
            raise OSError(f"Cannot delete {path}")

    def write(self, path: str, content: bytes) -> None:
        system, handle = self._open(path)
        stream = system.create(handle)
        try:
            stream.write(content)
        finally:
            stream.close()

    def read_texts(self, pattern: str) -> dict[str, str]:
        system, handle = self._open(pattern)
        found = [status.getPath() for status in system.globStatus(handle) or () if status.isFile()]
        return {str(file): self._read_text(system, file) for file in found}

    def _read_text(self, system: Any, file: Any) -> str:
        with closing(system.open(file)) as stream:
            return self._jvm.org.apache.hadoop.io.IOUtils.readFullyToByteArray(stream).decode(errors="replace")


class _MountedFiles(MovableFiles):
    """Under Spark Connect, a plain path is one that the client and the server both see, such as a volume."""

    def resolve(self, path: str) -> str:
        return os.path.realpath(without_scheme(path))

    def matches(self, pattern: str) -> list[str]:
        path = without_scheme(pattern)
        return [self.resolve(each) for each in ([path] if os.path.exists(path) else sorted(glob.glob(path)))]

    def exists(self, path: str) -> bool:
        return os.path.lexists(without_scheme(path))

    def rename(self, source: str, target: str) -> None:
        os.rename(source, target)

    def walk(self, folder: str) -> Iterator[tuple[str, float]]:
        if os.path.islink(folder) or not os.path.isdir(folder):
            yield "", os.lstat(folder).st_mtime
            return
        for child in sorted(os.listdir(folder)):
            for name, modified in self.walk(f"{folder}/{child}"):
                yield f"{child}/{name}".rstrip("/"), modified

    def copy_file(self, source: str, target: str) -> None:
        # Only the bytes: a mounted object store may refuse to set permissions and times.
        Path(target).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)

    def delete(self, path: str) -> None:
        if os.path.isdir(path):
            shutil.rmtree(path)
        else:
            Path(path).unlink(missing_ok=True)

    def write(self, path: str, content: bytes) -> None:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_bytes(content)

    def read_texts(self, pattern: str) -> dict[str, str]:
        found = filter(os.path.isfile, glob.glob(without_scheme(pattern)))
        return {file: Path(file).read_text(encoding="utf-8", errors="replace") for file in found}

    def escape(self, path: str) -> str:
        return glob.escape(path)


class _ServerFiles(Files):
    """A URI under Spark Connect, whose DataFrames can look and write, but not rename or delete."""

    def __init__(self, spark: SparkSession) -> None:
        self._spark = spark

    def resolve(self, path: str) -> str:
        plain = without_scheme(path)
        return path.removesuffix(plain) + posixpath.normpath(plain or "/")

    def matches(self, pattern: str) -> list[str]:
        if self.exists(pattern):
            return [pattern]
        # Spark gives the files below each match, so they are cut back to the depth of the pattern.
        path = without_scheme(pattern)
        depth = len(path.rstrip("/").split("/"))
        found = (without_scheme(unquote(file)).split("/")[:depth] for file in matching_files(self._spark, pattern))
        return sorted({pattern.removesuffix(path) + "/".join(names) for names in found})

    def exists(self, path: str) -> bool:
        return has_files(self._spark, path)

    def write(self, path: str, content: bytes) -> None:
        """The file becomes a folder of that name, with one part."""
        self.write_as_part(path, content)

    def write_as_part(self, folder: str, content: bytes) -> None:
        self._spark.createDataFrame([(content.decode().rstrip(),)], "value string").coalesce(1).write.text(folder)

    def read_texts(self, pattern: str) -> dict[str, str]:
        if not matching_files(self._spark, pattern):
            return {}
        found = self._spark.read.text(pattern, wholetext=True, recursiveFileLookup=True).select(
            "_metadata.file_path", "value"
        )
        return {unquote(file): text for file, text in found.collect()}
