"""Keeping marks in a side file, for formats that cannot store column metadata.

A mark is an `imbal_spark.*` key in a column's metadata. It tells a later job that rows were resampled, for example.
"""

import json
import posixpath
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from pyspark.sql import Column, DataFrame, SparkSession

from imbal_spark._io.storage.files import Files
from imbal_spark._io.storage.lookup import storage_of
from imbal_spark._io.storage.paths import is_local, without_scheme
from imbal_spark._spark.table import Table
from imbal_spark.errors import StorageError

MARKS_FILE = "_imbal_marks"
"""Spark, Hive and pandas pass over a name that begins with an underscore, and no pattern like *.csv matches it."""

REMOTE_MARKS_FOLDER = f"{MARKS_FILE}/_parts"
"""At a URI, Spark Connect can only read and write part files. Their folder is hidden in a second one, because Spark
reads even a hidden folder if a pattern such as out/* matches it."""

Marks = dict[str, dict[str, Any]]
"""The keys and values of each marked column, by its name."""


def marks_of(df: DataFrame) -> Marks:
    """Return the marks of the columns that have any."""
    marks = {}
    for field in df.schema.fields:
        marks[field.name] = {key: value for key, value in field.metadata.items() if key.startswith("imbal_spark.")}
    return {name: column_marks for name, column_marks in marks.items() if column_marks}


def save_marks(files: Files, folder: str, df: DataFrame) -> None:
    """Write the side file into `folder`, if `df` has any mark."""
    marks = marks_of(df)
    if not marks:
        return
    content = f"{json.dumps(marks)}\n".encode()
    if is_local(folder):
        files.write(f"{folder}/{MARKS_FILE}", content)
    else:
        files.write_as_part(f"{folder}/{REMOTE_MARKS_FOLDER}", content)


def restore_marks(spark: SparkSession, paths: Sequence[str], df: DataFrame) -> DataFrame:
    """Give `df`, which was read from `paths`, the marks that a job saved beside them. Columns are matched by name.

    A path may be a job's output folder, a file or pattern inside one, or a folder whose partition folders are outputs.
    Several paths are what one pattern matched. They cost a few listings, however many they are.
    """
    marks = _load_marks(spark, paths)
    if not any(name in marks for name in df.columns):
        return df
    table = Table.of(df)
    columns: list[Column | str] = []
    for field in table.fields:
        if field.name in marks:
            columns.append(field.col.alias(field.ref, metadata=field.metadata | marks[field.name]))
        else:
            columns.append(field.ref)
    return table.restore(table.df.select(*columns))


def _load_marks(spark: SparkSession, paths: Sequence[str]) -> Marks:
    """Merge the marks of all side files that describe some of `paths`."""
    files = storage_of(spark, paths[0]) if paths else None
    if not isinstance(files, Files):
        return {}
    if len(paths) == 1:
        paths = files.matches(paths[0])
    paths = [path.rstrip("/") for path in paths]
    texts = _read_nearby_side_files(files, paths)

    marks: Marks = defaultdict(dict)
    for folder in sorted(_keep_folders_read(files, texts.keys(), paths)):
        try:
            for name, column_marks in json.loads(texts[folder]).items():
                marks[name] |= column_marks
        except (ValueError, TypeError, AttributeError) as error:
            raise StorageError(
                f"{folder}/{MARKS_FILE} is damaged, so it is unknown whether these rows were resampled. "
                "Write that output again, or delete the file."
            ) from error
    return marks


def _read_nearby_side_files(files: Files, paths: Sequence[str]) -> dict[str, str]:
    """Return the text of side files by their folders: all that may describe `paths`, and perhaps others."""
    own_patterns = _covering_patterns(files, paths)
    partition_patterns = [f"{pattern}/*=*" for pattern in own_patterns]
    parent_patterns = _covering_patterns(files, map(posixpath.dirname, paths))
    texts = {}
    for pattern in [*own_patterns, *partition_patterns, *parent_patterns]:
        for name in (MARKS_FILE, f"{REMOTE_MARKS_FOLDER}/part-*"):
            for file, text in files.read_texts(f"{pattern}/{name}").items():
                folder, _, _ = file.rpartition(f"/{MARKS_FILE}")
                texts[folder] = text
    return texts


def _keep_folders_read(files: Files, folders: Iterable[str], paths: Sequence[str]) -> list[str]:
    """Return those of the output folders `folders` whose rows are read through `paths`."""
    plain_paths = {without_scheme(path) for path in paths}
    parents = {posixpath.dirname(path) for path in plain_paths}
    parents_of_parts = {posixpath.dirname(path) for path in plain_paths if posixpath.basename(path).startswith("part-")}

    def is_read(folder: str) -> bool:
        plain_folder = without_scheme(folder)
        is_partition = "=" in posixpath.basename(plain_folder) and posixpath.dirname(plain_folder) in plain_paths
        if plain_folder in plain_paths or plain_folder in parents_of_parts or is_partition:
            return True
        # A file of another name is a renamed part if no part is left beside it, and otherwise the user's own.
        return plain_folder in parents and not files.matches(f"{files.escape(folder)}/part-*")

    return [folder for folder in folders if is_read(folder)]


def _covering_patterns(files: Files, paths: Iterable[str]) -> list[str]:
    """Return one pattern for the paths of each depth, with a star where their names differ. It may match others too."""
    paths_by_depth = defaultdict(list)
    for path in paths:
        paths_by_depth[path.count("/")].append(path.split("/"))
    patterns = []
    for split_paths in paths_by_depth.values():
        levels = zip(*split_paths, strict=True)
        patterns.append("/".join(files.escape(names[0]) if len(set(names)) == 1 else "*" for names in levels))
    return patterns
