"""The pass over all files that refuses a malformed record.

A file is first read by line, in many tasks and without Python. If each of its lines is a well-formed row, that is all.
Any other file is read again in order, where a record may have several lines and any encoding. Only a record that is
malformed then is an error.
"""

import logging
from collections import defaultdict

from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F

from imbal_spark._io.csv.rows.heads import Structure
from imbal_spark._io.csv.rows.records import Dialect, Record
from imbal_spark._io.csv.rows.scan import FileScan, file_name, with_position
from imbal_spark._io.csv.rows.totals import candidate_aggregates
from imbal_spark._io.csv.rows.well_formed import is_blank, is_well_formed, malformed_row_error
from imbal_spark._spark.frames import union_all
from imbal_spark._utils.text import quote_all

log = logging.getLogger(__name__)

_REPLACEMENT_CHARACTER = "\ufffd"
"""What a pattern sees in place of a byte that is not UTF-8. `contains` does not see it."""

_SIGN_OF_OTHER_ENCODING = f"[{_REPLACEMENT_CHARACTER}\\x00]"
"""Matches a wrong byte, and a zero byte as UTF-16 has them. The replacement character may also really stand in the
file, and Python's decoder tells the two apart when the file is read in order."""

_FILES_SHOWN = 3
"""Few enough paths for one line of the log."""


def check_records(scan: FileScan, structure: Structure) -> tuple[DataFrame, list[Row]]:
    """Return the records that are rows of the table, all well formed, and the summary of each file.

    A summary has the fields `file` and `n_rows`, and those of `totals.candidate_aggregates`.
    """
    dialect = structure.dialect
    text = F.col("text")
    is_row = ~is_blank(dialect) & ~text.isin(_texts_above_rows(structure))
    fits_layout = _fits_layout(structure)

    frames = []
    summaries = []
    ordered_files = sorted(structure.layouts)
    if _can_read_by_line(structure):
        lines = scan.read_by_line(dialect).where(is_row & ~text.isin(list(structure.skipped_lines)))
        line_summaries = _summarise_files(lines, fits_layout & ~text.rlike(_SIGN_OF_OTHER_ENCODING))
        summaries = [summary for summary in line_summaries if not summary.first_bad]
        ordered_files = sorted(summary.file for summary in line_summaries if summary.first_bad)
        frames.append(lines.where(~F.col("file").isin(ordered_files)))
    if ordered_files:
        names = quote_all(map(file_name, ordered_files), _FILES_SHOWN)
        log.info("Reading %s from start to end, in one task a file", names)
        records = scan.read_in_order(dialect, ordered_files).where(is_row)
        summaries += _summarise_files(records, fits_layout)
        frames.append(records)

    bad_records = [summary.first_bad for summary in summaries if summary.first_bad]
    if bad_records:
        bad = min(bad_records, key=lambda record: record.file)
        raise malformed_row_error(bad.text, scan.locate(bad, dialect), dialect, structure.layouts[bad.file])
    return union_all(frames), summaries


def _can_read_by_line(structure: Structure) -> bool:
    """Read by line, skipped lines are known only by their text. Without a header, one of them may equal a row."""
    all_have_headers = all(layout.has_header for layout in structure.layouts.values())
    return structure.dialect.is_utf8 and (not structure.dialect.skip_rows or all_have_headers)


def _texts_above_rows(structure: Structure) -> list[str]:
    """Return the text of the titles, headers and rows of units, which is dropped wherever it stands."""
    texts = set()
    for layout in structure.layouts.values():
        for record in layout.above_rows:
            texts.update(_spellings(record, structure.dialect))
    return list(texts)


def _spellings(record: Record, dialect: Dialect) -> list[str]:
    """Return a record as it stands, without quotes, and with them. Joined files may each write the header their way."""
    quote = dialect.quote
    quoted_cells = record.cells
    if quote:
        quoted_cells = [quote + cell.replace(quote, 2 * quote) + quote for cell in record.cells]
    return [record.text, dialect.sep.join(record.cells), dialect.sep.join(quoted_cells)]


def _fits_layout(structure: Structure) -> Column:
    """Return whether a record is well formed, and has as many cells as the layout of its file."""
    paths_by_shape = defaultdict(list)
    for path, layout in structure.layouts.items():
        paths_by_shape[len(layout.names), layout.n_cells].append(path)
    fits = F.lit(False)
    for (n_columns, n_cells), paths in paths_by_shape.items():
        fits |= F.col("file").isin(paths) & is_well_formed(structure.dialect, n_columns, n_cells)
    return fits


def _summarise_files(records: DataFrame, is_good: Column) -> list[Row]:
    """Return a summary of each file, whose `first_bad` is the first record that is not good. One Spark action."""
    judged = with_position(records).withColumn("is_good", is_good)
    bad_record = F.when(~F.col("is_good"), F.struct("position", "file", "line", "text"))
    summaries = judged.groupBy("file").agg(
        F.min(bad_record).alias("first_bad"),
        F.count("*").alias("n_rows"),
        # Beside `collect_set`, Spark aggregates strings in a hash table. Without it, it first sorts all rows.
        F.collect_set("is_good"),
        *candidate_aggregates(),
    )
    valid_texts = {
        "first_bad": F.col("first_bad").withField("text", _replace_wrong_bytes(F.col("first_bad.text"))),
        "last_text": _replace_wrong_bytes(F.col("last_text")),
        "titled_texts": F.transform("titled_texts", _replace_wrong_bytes),
    }
    return summaries.withColumns(valid_texts).collect()


def _replace_wrong_bytes(text: Column) -> Column:
    """Make the text valid UTF-8, because Spark Connect cannot collect any other."""
    return F.regexp_replace(text, _REPLACEMENT_CHARACTER, _REPLACEMENT_CHARACTER)
