"""Catalog tables, which a job names as `table:NAME`, and how their names are written in SQL."""

import re
from dataclasses import dataclass

from pyspark.sql import DataFrame, SparkSession

from imbal_spark._io.storage.base import TABLE_PREFIX, Storage
from imbal_spark._utils.text import quote
from imbal_spark.errors import ParameterError

_NAME_PART = r"[\w-]+|`[^`$]+`"
"""Matches one part of a table's name: a word such as my-shop, or any text in back-ticks."""

_TABLE_NAME = re.compile(rf"({_NAME_PART})(\.({_NAME_PART})){{0,2}}")
"""Matches `name`, `schema.name` and `catalog.schema.name`."""

_PLAIN_IDENTIFIER = re.compile(r"[A-Za-z_]\w*", re.ASCII)
"""Matches a name that needs no back-ticks in SQL."""


def name_parts(path: str) -> list[str]:
    """Split `table:catalog.schema.name`, or a shorter name, into its parts without their back-ticks."""
    name = path.removeprefix(TABLE_PREFIX)
    if not _TABLE_NAME.fullmatch(name):
        raise ParameterError(
            f"{quote(name)} is no table name. Write it as table:catalog.schema.name, or shorter, with back-ticks "
            "around a part that has spaces or brackets."
        )
    return [part.strip("`") for part in re.findall(_NAME_PART, name)]


def sql_name(path: str) -> str:
    """Return the name of `table:NAME`, quoted for SQL."""
    return ".".join(map(quote_identifier, name_parts(path)))


def quote_identifier(name: str) -> str:
    """Put one identifier in back-ticks."""
    if "${" in name:  # Spark substitutes variables in a query, even between back-ticks.
        raise ParameterError(f"Spark SQL cannot name {quote(name)}, because of its ${{. Choose another name.")
    return "`" + name.replace("`", "``") + "`"


def quote_if_needed(name: str) -> str:
    """Put one identifier in back-ticks, unless it is a plain word."""
    return name if _PLAIN_IDENTIFIER.fullmatch(name) else quote_identifier(name)


@dataclass(frozen=True)
class TableDescription:
    """What DESCRIBE TABLE EXTENDED says of a table."""

    sections: dict[str, list[tuple[str, str]]]
    """The names and values under each heading, such as "# Partitioning"."""

    def detail(self, name: str) -> str:
        """Return an entry of the detailed information, such as "Location", or "" if there is none."""
        details = dict(self.sections.get("# Detailed Table Information", []))
        return details.get(name, "")

    @property
    def provider(self) -> str | None:
        """The table's format in lower case, if its catalog names one."""
        return self.detail("Provider").lower() or None


class Tables(Storage):
    """The tables of a session's catalogs."""

    def __init__(self, spark: SparkSession) -> None:
        self._spark = spark

    def resolve(self, path: str) -> str:
        """Return a name for comparing only. It is in lower case, which a database behind a catalog may not find."""
        if not self.exists(path):
            return path.lower()
        table = self._spark.catalog.getTable(sql_name(path))
        parts = [table.catalog, *(table.namespace or ()), table.name]
        return TABLE_PREFIX + ".".join(quote_if_needed(part) for part in parts if part).lower()

    def matches(self, pattern: str) -> list[str]:
        return [pattern] if self.exists(pattern) else []

    def exists(self, path: str) -> bool:
        return self._spark.catalog.tableExists(sql_name(path))

    def data_locations(self, path: str) -> list[str]:
        if not self.exists(path):
            return []
        location = self.describe(path).detail("Location")
        # A view has no location, but it reads the files of other tables.
        return [location] if location else self.read(path).inputFiles()

    def recorded_format(self, path: str) -> str | None:
        return self.describe(path).provider if self.exists(path) else None

    def read(self, path: str) -> DataFrame:
        return self._spark.table(sql_name(path))

    def table_type(self, path: str) -> str:
        """Return "MANAGED", "EXTERNAL", or the catalog's word for a view."""
        return self._spark.catalog.getTable(sql_name(path)).tableType

    def describe(self, path: str) -> TableDescription:
        sections: dict[str, list[tuple[str, str]]] = {}
        section: list[tuple[str, str]] = []  # The columns come first, under no heading, and are not kept.
        for name, value, *_ in self._spark.sql(f"DESCRIBE TABLE EXTENDED {sql_name(path)}").collect():
            is_heading = name.startswith("# ") and not value
            if is_heading:
                section = sections.setdefault(name, [])
            elif name not in ("", "# col_name"):
                section.append((name, value))
        return TableDescription(sections)

    def catalog_of(self, path: str) -> str:
        """Return the name of the catalog that holds the table, or would hold it."""
        parts = name_parts(path)
        if len(parts) == 3:
            return parts[0]
        # Of two parts, the first is a schema or a catalog. Spark lists only the catalogs that it has been asked about.
        if len(parts) == 2 and parts[0] in {catalog.name for catalog in self._spark.catalog.listCatalogs()}:
            return parts[0]
        return self._spark.catalog.currentCatalog()

    def drop(self, path: str) -> None:
        """Drop the table, if it exists."""
        self._spark.sql(f"DROP TABLE IF EXISTS {sql_name(path)}")
