"""Reading CSV files: the driver looks at each file's head, and Spark checks, parses and types the rows."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import replace
from functools import partial
from itertools import islice

from pyspark.sql import Column, DataFrame, Row, SparkSession
from pyspark.sql import functions as F

from imbal_spark._io.csv import totals
from imbal_spark._io.csv.layout import Layout, find_layout
from imbal_spark._io.csv.records import Dialect, Record, decode_lines, join_records, malformed
from imbal_spark._io.csv.scan import Scan, file_name, is_blank, is_utf8, is_well_formed, with_position
from imbal_spark._io.csv.settings import CsvSettings, Role
from imbal_spark._io.csv.types import Cells, TypedRows, assign_types
from imbal_spark._spark.failures import translate_errors
from imbal_spark._spark.frames import union_all
from imbal_spark._utils.params import FLAG
from imbal_spark._utils.text import quote, quote_all
from imbal_spark.errors import DataError, ParameterError

log = logging.getLogger(__name__)

_SEPARATORS = [",", ";", "\t", "|"]
# Enough for a long title, and for the table's usual row to outnumber it.
_HEAD_LINES = 400
# CleverCSV's time grows with its sample. Of a very wide table it gets a dozen lines all the same.
_SNIFFED_CHARACTERS = 50_000
_LEAST_SNIFFED_LINES = 12


def read_csv(
    spark: SparkSession,
    paths: list[str],
    files: int,
    settings: CsvSettings,
    options: Mapping[str, str],
    roles: Mapping[str, Role],
) -> TypedRows:
    """Reads the files twice, to check the rows and to find the types. The result is a scan of them again."""
    options = {name.lower(): value for name, value in options.items()}
    settings = settings.with_options(options)
    roles = {name.lower(): role for name, role in roles.items()}
    scan = Scan(spark, paths, options)
    with translate_errors():
        dialect, layouts, skipped = _look_at_heads(scan, files, settings, options, roles)
        records, ends = _checked_records(scan, dialect, layouts, skipped)
        first = next(iter(layouts.values()))
        parse = partial(_parse, dialect=dialect, layouts=layouts, null=options.get("nullvalue", ""))
        place = partial(scan.place, dialect=dialect)
        if not settings.keep_totals:
            texts = {text for end in ends for text in totals.suspects(end, layouts[end.file], dialect, roles)}
            for row in totals.confirmed(parse(records), ends, texts, layouts, dialect, roles) if texts else ():
                log.warning("%s is dropped as a row of totals, unless --keep-totals: %s", place(row), quote(row.text))
                records = records.where((F.col("file") != row.file) | (F.col("text") != row.text))
        is_plain = dialect.sep in _SEPARATORS and dialect.quote == '"' and "nullvalue" not in options
        is_one_table = not scan.folders and all(layout.names == first.names for layout in layouts.values())
        plain_rows = sum(end.rows for end in ends) if is_plain and is_one_table else 0
        cells = Cells(parse(records), [*first.names, *scan.folder_names], dialect.sep, place, plain_rows)
        return assign_types(cells, roles, settings)


def find_dialect(head: Sequence[bytes], file: str, settings: CsvSettings, options: Mapping[str, str]) -> Dialect:
    sep = "\t" if settings.sep in ("tab", r"\t") else settings.sep
    if sep is None:
        sep = _find_separator(list(decode_lines([head], settings.encoding, file))[settings.skip_rows :])
    quote = options.get("quote", '"')
    return Dialect(
        sep=sep,
        encoding=settings.encoding,
        skip_rows=settings.skip_rows,
        quote=quote,
        escape=quote and (options.get("escape") or quote),
        comment=options.get("comment", ""),
        trusts_line_breaks=FLAG.read("multiLine", options.get("multiline", "false")),
    )


def _find_separator(lines: list[str]) -> str:
    try:
        from clevercsv import Detector  # slow to import, and needed on the driver only
    except ImportError:
        raise ParameterError("Finding a CSV separator needs the package clevercsv. Install it, or add --sep.") from None

    filled = [line + "\n" for line in lines if line.strip()]
    longest = max(map(len, filled), default=1)
    sample = "".join(filled[: max(_LEAST_SNIFFED_LINES, _SNIFFED_CHARACTERS // longest)])
    found = Detector().detect(sample, delimiters=_SEPARATORS) if sample else None
    return (found and found.delimiter) or ","


def _look_at_heads(
    scan: Scan, files: int, settings: CsvSettings, options: Mapping[str, str], roles: Mapping[str, Role]
) -> tuple[Dialect, dict[str, Layout], set[str]]:
    """The dialect of the first file, the layout of each file that has rows, and the lines of --skip-rows."""
    lines = _HEAD_LINES + settings.skip_rows
    # Of many files, one line each is enough to find those that start with the first one's header.
    starts = scan.heads(lines if files == 1 else 1, None, is_one=files == 1)
    first_path = min(starts, default="")
    heads = starts if files == 1 or not starts else scan.heads(lines, [first_path], is_one=True)
    dialect = find_dialect(heads[first_path], file_name(first_path), settings, options) if heads else Dialect(",")

    skipped: set[str] = set()

    def records_of(path: str) -> list[Record]:
        text = list(decode_lines([heads[path]], dialect.encoding, file_name(path)))
        skipped.update(text[: dialect.skip_rows])
        return list(islice(join_records(text, dialect, file_name(path)), _HEAD_LINES))

    layouts: dict[str, Layout] = {}
    if heads and (head := records_of(first_path)):
        first = find_layout(head, file_name(first_path), roles, settings)
        layouts[first_path] = first
        if first.has_header and head[0].line == 1 and len(first.above) == 1:
            layouts |= {path: first for path in starts if starts[path] == starts[first_path]}
    if others := sorted(starts.keys() - {first_path, *layouts}):
        heads = scan.heads(lines, others, is_one=False)
    for path in others:
        if layouts and not settings.column_names:
            settings = replace(settings, header=next(iter(layouts.values())).has_header)
        if head := records_of(path):
            layouts[path] = find_layout(head, file_name(path), roles, settings)
    if not layouts:
        raise DataError(f"{file_name(first_path) or 'The input'} has no rows. Check --input.")
    _check_same_columns(layouts)
    return dialect, layouts, skipped


def _check_same_columns(layouts: Mapping[str, Layout]) -> None:
    first_path = next(iter(layouts))
    expected = {name.lower() for name in layouts[first_path].names}
    for path, layout in layouts.items():
        if odd := sorted(expected ^ {name.lower() for name in layout.names}):
            raise DataError(
                f"{file_name(path)} and {file_name(first_path)} do not have the same columns: only one has "
                f"{quote_all(odd, 5)}. Give them the same header and separator, or narrow --input."
            )


def _checked_records(
    scan: Scan, dialect: Dialect, layouts: Mapping[str, Layout], skipped: Set[str]
) -> tuple[DataFrame, list[Row]]:
    """The rows of the tables, all well formed, and for each file those that may be totals.

    A file is read by line if each of its lines is a row by itself. Any other is read in order. Read by line, the
    lines above a table are known by their text; without a header, one that is skipped may equal a row.
    """
    text = F.col("text")
    above = {text for layout in layouts.values() for record in layout.above for text in _spellings(record, dialect)}
    is_row = ~is_blank(dialect) & ~text.isin(list(above))
    shapes = defaultdict(list)
    for path, layout in layouts.items():
        shapes[len(layout.names), layout.cells].append(path)
    is_whole = F.lit(False)
    for (width, cells), paths in shapes.items():
        is_whole |= F.col("file").isin(paths) & is_well_formed(dialect, width, cells)

    def check(records: DataFrame, is_good: Column) -> list[Row]:
        marked = with_position(records).withColumn("is_good", is_good)
        first_bad = F.min(F.when(~F.col("is_good"), F.struct("position", "file", "line", "text")))
        # Beside `collect_set`, Spark aggregates strings in a hash table. Without it, it first sorts all rows.
        measures = [first_bad.alias("bad"), F.count("*").alias("rows"), F.collect_set("is_good"), *totals.candidates()]
        by_file = marked.groupBy("file").agg(*measures)
        readable = {
            "bad": F.col("bad").withField("text", _as_utf8(F.col("bad.text"))),
            "last": _as_utf8(F.col("last")),
            "worded": F.transform("worded", _as_utf8),
        }
        return by_file.withColumns(readable).collect()

    parts = []
    found = []
    ordered = set(layouts)
    if is_utf8(dialect.encoding) and (not dialect.skip_rows or all(each.has_header for each in layouts.values())):
        by_line = scan.by_line(dialect).where(is_row & ~text.isin(list(skipped)))
        # A pattern sees a wrong byte as U+FFFD, which `contains` does not. Python's decoder then tells the two apart.
        found = check(by_line, is_whole & ~text.rlike("[\ufffd\\x00]"))
        ordered = {row.file for row in found if row.bad}
        parts.append(by_line.where(~F.col("file").isin(list(ordered))))
    if ordered:
        log.info("Reading %s from start to end, in one task a file", quote_all(map(file_name, sorted(ordered)), 3))
        parts.append(scan.in_order(dialect, sorted(ordered)).where(is_row))
        found = [row for row in found if not row.bad] + check(parts[-1], is_whole)
    if bad := min((row.bad for row in found if row.bad), key=lambda record: record.file, default=None):
        layout = layouts[bad.file]
        raise malformed(bad.text, scan.place(bad, dialect), dialect, len(layout.names), layout.cells)
    return union_all(parts), found


def _as_utf8(text: Column) -> Column:
    """With each wrong byte as U+FFFD, as a pattern sees it. Spark Connect cannot collect the bytes themselves."""
    return F.regexp_replace(text, "\ufffd", "\ufffd")


def _spellings(record: Record, dialect: Dialect) -> list[str]:
    """Files that were joined may each have written the header their own way."""
    quote = dialect.quote
    quoted = (quote + (cell.replace(quote, 2 * quote) if quote else cell) + quote for cell in record.cells)
    return [record.text, dialect.sep.join(record.cells), dialect.sep.join(quoted)]


def _parse(records: DataFrame, dialect: Dialect, layouts: Mapping[str, Layout], null: str) -> DataFrame:
    """`file`, `line` and `text`, then the cells as `c0`, `c1` and so on, in the order of the first file's columns."""
    orders = defaultdict(list)
    for path, layout in layouts.items():
        orders[tuple(name.lower() for name in layout.names)].append(path)
    refs = {name: f"c{place}" for place, name in enumerate(next(iter(orders)))}
    folders = [f"{name} AS c{place}" for place, name in enumerate(records.columns[4:], len(refs))]
    options = {
        "sep": dialect.sep.replace("\\", "\\\\"),
        "quote": dialect.quote,
        "escape": dialect.quote,
        "nullValue": null,
        "ignoreLeadingWhiteSpace": "true",
        # A null mark must be trimmed to be known. Otherwise that waits, as an escaped formula may end in a tab.
        "ignoreTrailingWhiteSpace": str(bool(null)).lower(),
    }
    parts = []
    for names, paths in orders.items():
        row = F.from_csv("text", ", ".join(f"{refs[name]} STRING" for name in names), options)
        own = records if len(orders) == 1 else records.where(F.col("file").isin(paths))
        # Spark moves no filter below `inline`. Below a plain `select`, a filter parses the row anew for each mention.
        parts.append(
            own.select("*", F.inline(F.array(row))).selectExpr("file", "line", "text", *refs.values(), *folders)
        )
    return union_all(parts)
