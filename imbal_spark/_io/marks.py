"""Marks, the `imbal_spark.*` keys of column metadata, kept in a side file for formats that have no place for them."""

import json
import posixpath
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from imbal_spark._io.files import Files, is_local, places_of, without_scheme
from imbal_spark._spark.table import Table
from imbal_spark.errors import StorageError

MARKS_FILE = "_imbal_marks"
"""Spark, Hive and pandas pass over a name that begins with an underscore, and no pattern like *.csv matches it."""

# At a URI, Spark Connect can only read and write part files. Their folder is hidden in a second one, because Spark
# reads even a hidden folder if a pattern such as out/* matches it.
REMOTE_MARKS = f"{MARKS_FILE}/_parts"

Marks = dict[str, dict[str, Any]]
"""The keys and values of each marked column, by its name."""


def marks_of(df: DataFrame) -> Marks:
    marks = {
        field.name: {key: value for key, value in field.metadata.items() if key.startswith("imbal_spark.")}
        for field in df.schema.fields
    }
    return {name: keys for name, keys in marks.items() if keys}


def save_marks(files: Files, folder: str, df: DataFrame) -> None:
    """Write the side file into `folder`, if `df` has any mark."""
    marks = marks_of(df)
    if not marks:
        return
    text = f"{json.dumps(marks)}\n".encode()
    if is_local(folder):
        files.write(f"{folder}/{MARKS_FILE}", text)
    else:
        files.write_as_part(f"{folder}/{REMOTE_MARKS}", text)


def restore_marks(spark: SparkSession, paths: Sequence[str], df: DataFrame) -> DataFrame:
    """`df`, which was read from `paths`, with the marks that a job saved beside them. Columns are matched by name.

    A path may be a job's output folder, a file or pattern inside one, or a folder whose partition folders are outputs.
    Several paths are what one pattern matched. They cost a few listings, however many they are.
    """
    saved = _load_marks(spark, paths)
    if not saved.keys() & set(df.columns):
        return df
    table = Table.of(df)
    marked = {
        field.ref: field.col.alias(field.ref, metadata=field.metadata | saved[field.name])
        for field in table.fields
        if field.name in saved
    }
    return table.restore(table.df.select(*(marked.get(ref, ref) for ref in table.refs)))


def _load_marks(spark: SparkSession, paths: Sequence[str]) -> Marks:
    files = places_of(spark, paths[0]) if paths else None
    if not isinstance(files, Files):
        return {}
    marks: Marks = defaultdict(dict)
    for folder, text in sorted(_find_side_files(files, paths).items()):
        try:
            for name, keys in json.loads(text).items():
                marks[name] |= keys
        except (ValueError, TypeError, AttributeError) as error:
            raise StorageError(
                f"{folder}/{MARKS_FILE} is damaged, so it is unknown whether these rows were resampled. "
                "Write that output again, or delete the file."
            ) from error
    return marks


def _find_side_files(files: Files, paths: Sequence[str]) -> dict[str, str]:
    """The text of each side file that describes some of `paths`, by its folder."""
    if len(paths) == 1:
        paths = files.matches(paths[0])
    paths = [path.rstrip("/") for path in paths]
    patterns = _covering_patterns(files, paths)
    patterns += [f"{pattern}/*=*" for pattern in patterns]
    patterns += _covering_patterns(files, map(posixpath.dirname, paths))
    texts = {
        file.rpartition(f"/{MARKS_FILE}")[0]: text
        for pattern in patterns
        for name in (MARKS_FILE, f"{REMOTE_MARKS}/part-*")
        for file, text in files.read_texts(f"{pattern}/{name}").items()
    }
    given = set(map(without_scheme, paths))
    parents = set(map(posixpath.dirname, given))
    parents_of_parts = {posixpath.dirname(path) for path in given if posixpath.basename(path).startswith("part-")}

    def is_read(folder: str) -> bool:
        place = without_scheme(folder)
        is_partition = "=" in posixpath.basename(place) and posixpath.dirname(place) in given
        if place in given or place in parents_of_parts or is_partition:
            return True
        # A file of another name is a renamed part if no part is left, and otherwise the user's own.
        return place in parents and not files.matches(f"{files.escape(folder)}/part-*")

    return {folder: text for folder, text in texts.items() if is_read(folder)}


def _covering_patterns(files: Files, paths: Iterable[str]) -> list[str]:
    """For each depth, one pattern that matches all these paths, and perhaps others: a star where their names differ."""
    by_depth = defaultdict(list)
    for path in paths:
        by_depth[path.count("/")].append(path.split("/"))
    return [
        "/".join(files.escape(names[0]) if len(set(names)) == 1 else "*" for names in zip(*group, strict=True))
        for group in by_depth.values()
    ]
