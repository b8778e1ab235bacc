"""Telling a job's earlier result from files that must not be deleted with it."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator

from imbal_spark._io.files import Files, MovableFiles
from imbal_spark._io.marks import MARKS_FILE, REMOTE_MARKS

METRICS_FILE = "metrics.json"
REPORT_FILE = "report.html"

_REPORT_SIGNATURE = '<main class="imbal-spark">'
# The folders that Spark writes in a result with a report. Under Connect, the two files are folders at a URI.
_FOLDERS_BESIDE_REPORT = ("model/arrays", "model/manifest", METRICS_FILE, REPORT_FILE)

# All parts of one write have the same UUID and ending. Databricks adds the numbers of the transaction and the task.
_PART = re.compile(
    r"part-\d+-(tid-\d+-)?(?P<uuid>[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})[-\d]*[-.]c\d+(?P<ending>.*)"
)
_COMMIT_MARKER = re.compile(r"_SUCCESS|_(common_)?metadata|_(started|committed)_(vacuum)?\d+")
_CHECKSUM = re.compile(r"^\.(.+)\.crc$")
_FILE_BROWSER_CACHES = (".DS_Store", "Thumbs.db")


def foreign_files(files: MovableFiles, folder: str) -> Iterator[str]:
    """The files at any depth of `folder` that are no part of a job's result, by their relative paths.

    A result is either the part files of one Spark write, or a report with its metrics and perhaps a model.
    """
    has_report = _has_report(files, folder)
    spark_folders = _FOLDERS_BESIDE_REPORT if has_report else ("", REMOTE_MARKS)
    own_names = (METRICS_FILE, REPORT_FILE) if has_report else (MARKS_FILE,)
    parts = defaultdict(list)
    for path, modified in files.walk(folder):
        parent, name = posixpath.split(path)
        data_name = _CHECKSUM.sub(r"\1", name)
        part = _PART.fullmatch(data_name)
        if name in _FILE_BROWSER_CACHES or (not parent and data_name in own_names):
            continue
        if parent not in spark_folders or not (part or _COMMIT_MARKER.fullmatch(data_name)):
            yield path
        elif part and name == data_name:
            parts[parent].append((modified, path, part.group("uuid", "ending")))
    for found in parts.values():
        _, _, first_write = min(found)
        yield from (path for _, path, write in found if write != first_write)


def _has_report(files: Files, folder: str) -> bool:
    report = files.escape(f"{folder}/{REPORT_FILE}")
    pages = files.read_texts(report) or files.read_texts(f"{report}/part-*")
    return any(_REPORT_SIGNATURE in page for page in pages.values()) and files.exists(f"{folder}/{METRICS_FILE}")
