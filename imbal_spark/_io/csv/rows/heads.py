"""Inspecting the head of each file on the driver, to learn the dialect and where each file's table starts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from imbal_spark._io.csv.rows.layout import Layout, find_layout
from imbal_spark._io.csv.rows.records import Dialect, decode_lines, join_records
from imbal_spark._io.csv.rows.scan import FileScan, file_name
from imbal_spark._io.csv.rows.separator import find_separator
from imbal_spark._io.csv.settings import CsvSettings, Role
from imbal_spark._utils.params import FLAG
from imbal_spark._utils.text import quote_all
from imbal_spark.errors import DataError

_HEAD_LINES = 400
"""Enough for a long title, and for the table's usual rows to outnumber it."""

_NAMES_SHOWN = 5
"""Enough column names in a message to see how two headers differ."""


@dataclass(frozen=True)
class Structure:
    """What the heads of the files show."""

    dialect: Dialect
    """That of the first file, which all files must share."""
    layouts: Mapping[str, Layout]
    """The layout of each file that has rows, by its path. The first one gives the columns their order."""
    skipped_lines: set[str]
    """The text of the lines that --skip-rows passes over."""

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the columns, as the first file has them."""
        return next(iter(self.layouts.values())).names


def inspect_heads(
    scan: FileScan, n_files: int, settings: CsvSettings, options: Mapping[str, str], roles: Mapping[str, Role]
) -> Structure:
    """Find the dialect and the layouts, and refuse files whose columns differ. At most three Spark actions."""
    n_lines = _HEAD_LINES + settings.skip_rows
    # Of many files, one line each is enough to find those that start with the first one's header.
    starts = scan.read_heads(n_lines if n_files == 1 else 1, files=None, is_one_file=n_files == 1)
    if not starts:
        raise _no_rows_error("The input")
    first_path = min(starts)
    heads = starts if n_files == 1 else scan.read_heads(n_lines, [first_path], is_one_file=True)
    dialect = find_dialect(heads[first_path], file_name(first_path), settings, options)

    layouts: dict[str, Layout] = {}
    skipped_lines: set[str] = set()

    def add_layout(path: str, head: Sequence[bytes], settings: CsvSettings) -> None:
        lines = list(decode_lines([head], dialect.encoding, file_name(path)))
        skipped_lines.update(lines[: dialect.skip_rows])
        records = list(islice(join_records(lines, dialect, file_name(path)), _HEAD_LINES))
        if records:
            layouts[path] = find_layout(records, file_name(path), roles, settings)

    add_layout(first_path, heads[first_path], settings)
    if first_path in layouts and layouts[first_path].starts_with_header_alone:
        paths_alike = [path for path in starts if starts[path] == starts[first_path]]
        layouts.update(dict.fromkeys(paths_alike, layouts[first_path]))

    other_paths = sorted(starts.keys() - {first_path, *layouts})
    if other_paths:
        heads = scan.read_heads(n_lines, other_paths, is_one_file=False)
    for path in other_paths:
        # The first file with rows decides whether all have a header. With --column-names each shows that for itself.
        if layouts and not settings.column_names:
            first_layout = next(iter(layouts.values()))
            settings = replace(settings, header=first_layout.has_header)
        add_layout(path, heads[path], settings)

    if not layouts:
        raise _no_rows_error(file_name(first_path))
    _check_same_columns(layouts)
    return Structure(dialect, layouts, skipped_lines)


def find_dialect(head: Sequence[bytes], file: str, settings: CsvSettings, options: Mapping[str, str]) -> Dialect:
    """Return the dialect that the user has described. Only the separator is found from the file, if it is not given."""
    sep = "\t" if settings.sep in ("tab", r"\t") else settings.sep
    if sep is None:
        lines = list(decode_lines([head], settings.encoding, file))
        sep = find_separator(lines[settings.skip_rows :])
    quote = options.get("quote", '"')
    escape = options.get("escape") or quote
    return Dialect(
        sep=sep,
        encoding=settings.encoding,
        skip_rows=settings.skip_rows,
        quote=quote,
        escape=escape if quote else "",
        comment=options.get("comment", ""),
        trusts_line_breaks=FLAG.read("multiLine", options.get("multiline", "false")),
    )


def _check_same_columns(layouts: Mapping[str, Layout]) -> None:
    first_path = next(iter(layouts))
    expected = {name.lower() for name in layouts[first_path].names}
    for path, layout in layouts.items():
        unshared = sorted(expected ^ {name.lower() for name in layout.names})
        if unshared:
            raise DataError(
                f"{file_name(path)} and {file_name(first_path)} do not have the same columns: only one has "
                f"{quote_all(unshared, _NAMES_SHOWN)}. Give them the same header and separator, or narrow --input."
            )


def _no_rows_error(subject: str) -> DataError:
    return DataError(f"{subject} has no rows. Check --input.")
