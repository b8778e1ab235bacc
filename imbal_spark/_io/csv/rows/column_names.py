"""A unique name for each column of a CSV file."""

from collections import Counter
from collections.abc import Mapping

from imbal_spark._io.csv.formulas import unescape_name
from imbal_spark._io.csv.settings import CsvSettings, Role
from imbal_spark._utils.text import pluralize, quote
from imbal_spark.errors import DataError


def name_columns(header: list[str], file: str, roles: Mapping[str, Role], settings: CsvSettings) -> tuple[str, ...]:
    """Return --column-names, or else the names in `header`, whose cells are all empty if the file has none.

    Blank and repeated names get their position, as in Spark, but never another column's name.
    """
    if settings.column_names:
        n_names = len(settings.column_names)
        if n_names != len(header):
            raise DataError(f"--column-names has {pluralize(n_names, 'name')}, but {file} has {len(header)} columns.")
        return tuple(settings.column_names)

    names = [name if settings.keep_apostrophes else unescape_name(name) for name in header]
    occurrences = Counter(name.lower() for name in names)
    for position, name in enumerate(names):
        if name and occurrences[name.lower()] == 1:
            continue
        if name.lower() in roles:
            raise DataError(
                f"{occurrences[name.lower()]} columns of {file} are called {quote(name)}, and the job needs one. "
                "Rename the others, or name all columns with --column-names and --header true."
            )
        new_name = f"{name or '_c'}{position}"
        while occurrences[new_name.lower()]:
            new_name += "_"
        occurrences[new_name.lower()] = 1
        names[position] = new_name
    return tuple(names)
