"""Telling a job's earlier result from foreign files, which must not be deleted with it.

A result is either the part files of one Spark write, or a report with its metrics and perhaps a model.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from imbal_spark._io.marks import MARKS_FILE, REMOTE_MARKS_FOLDER
from imbal_spark._io.storage.files import Files, MovableFiles

METRICS_FILE = "metrics.json"
REPORT_FILE = "report.html"

_REPORT_SIGNATURE = '<main class="imbal-spark">'
"""Every report of this package holds this tag, and a user's own report.html does not."""

_FOLDERS_BESIDE_REPORT = ("model/arrays", "model/manifest", METRICS_FILE, REPORT_FILE)
"""The folders that Spark writes in a result with a report. At a URI, Connect writes the two files as folders."""

_PART_FILE = re.compile(
    r"""
    part-\d+-
    (tid-\d+-)?                                           # Databricks adds the number of the transaction
    (?P<uuid>[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})
    [-\d]*                                                # and that of the task
    [-.]c\d+
    (?P<ending>.*)                                        # such as .snappy.parquet
    """,
    re.VERBOSE,
)

_COMMIT_MARKER = re.compile(r"_SUCCESS|_(common_)?metadata|_(started|committed)_(vacuum)?\d+")
"""Matches what Spark, Parquet and Databricks leave beside the part files, such as `_committed_42`."""

_CHECKSUM_FILE = re.compile(r"^\.(.+)\.crc$")
"""Matches `.NAME.crc`, in which Hadoop keeps the checksum of the file NAME."""

_FILE_BROWSER_CACHES = (".DS_Store", "Thumbs.db")
"""macOS and Windows leave these in a folder that someone has merely looked at."""


class _PartFile(NamedTuple):
    """A part file. These sort by age."""

    modified: float
    path: str
    write_id: tuple[str, ...]
    """The UUID and the ending, which all parts of one write share."""


def find_foreign_files(files: MovableFiles, folder: str) -> Iterator[str]:
    """Yield the relative paths of the files, at any depth of `folder`, that are no part of a job's result."""
    has_report = _has_report(files, folder)
    spark_folders = _FOLDERS_BESIDE_REPORT if has_report else ("", REMOTE_MARKS_FOLDER)
    top_level_names = (METRICS_FILE, REPORT_FILE) if has_report else (MARKS_FILE,)

    parts_by_folder = defaultdict(list)
    for path, modified in files.walk(folder):
        parent, name = posixpath.split(path)
        # A checksum is judged as the file that it belongs to.
        judged_name = _CHECKSUM_FILE.sub(r"\1", name)
        is_checksum = judged_name != name
        if name in _FILE_BROWSER_CACHES or (not parent and judged_name in top_level_names):
            continue
        part = _PART_FILE.fullmatch(judged_name)
        has_spark_name = part or _COMMIT_MARKER.fullmatch(judged_name)
        if parent not in spark_folders or not has_spark_name:
            yield path
        elif part and not is_checksum:
            parts_by_folder[parent].append(_PartFile(modified, path, part.group("uuid", "ending")))

    # A job writes each folder once, so the parts of any later write were appended by someone else.
    for parts in parts_by_folder.values():
        oldest = min(parts)
        yield from (file.path for file in parts if file.write_id != oldest.write_id)


def _has_report(files: Files, folder: str) -> bool:
    """Return whether the folder holds a report of this package, and its metrics."""
    report = files.escape(f"{folder}/{REPORT_FILE}")
    pages = files.read_texts(report) or files.read_texts(f"{report}/part-*")
    is_signed = any(_REPORT_SIGNATURE in page for page in pages.values())
    return is_signed and files.exists(f"{folder}/{METRICS_FILE}")
