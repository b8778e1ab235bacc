"""Catalog tables, which a job names as `table:NAME`."""

import re
from dataclasses import dataclass

from pyspark.sql import SparkSession

from imbal_spark._io.places import TABLE, Places
from imbal_spark._utils.text import quote
from imbal_spark.errors import ParameterError

_PART = r"[\w-]+|`[^`$]+`"


def sql_name(path: str) -> str:
    """The table's name, quoted for SQL."""
    return ".".join(map(quoted, name_parts(path)))


def quoted(name: str) -> str:
    """One identifier, as SQL."""
    if "${" in name:  # Spark puts variables into a query even between back-ticks
        raise ParameterError(f"Spark SQL cannot name {quote(name)}, because of its ${{. Choose another name.")
    return "`" + name.replace("`", "``") + "`"


def quoted_if_needed(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) else quoted(name)


def name_parts(path: str) -> list[str]:
    name = path.removeprefix(TABLE)
    if not re.fullmatch(rf"({_PART})(\.({_PART})){{0,2}}", name):
        raise ParameterError(
            f"{quote(name)} is no table name. Write it as table:catalog.schema.name, or shorter, with back-ticks "
            "around a part that has spaces or brackets."
        )
    return [part.strip("`") for part in re.findall(_PART, name)]


@dataclass(frozen=True)
class Description:
    """What DESCRIBE TABLE EXTENDED says: the names and values under each heading, such as "# Partitioning"."""

    sections: dict[str, list[tuple[str, str]]]

    def detail(self, name: str) -> str:
        return dict(self.sections.get("# Detailed Table Information", [])).get(name, "")

    @property
    def provider(self) -> str | None:
        return self.detail("Provider").lower() or None


class Tables(Places):
    def __init__(self, spark: SparkSession) -> None:
        self._spark = spark

    def resolve(self, path: str) -> str:
        """For comparing only: the spelling is in lower case, which a database behind a catalog may not find."""
        if not self.exists(path):
            return path.lower()
        table = self._spark.catalog.getTable(sql_name(path))
        parts = filter(None, [table.catalog, *(table.namespace or ()), table.name])
        return TABLE + ".".join(map(quoted_if_needed, parts)).lower()

    def matches(self, pattern: str) -> list[str]:
        return [pattern] if self.exists(pattern) else []

    def exists(self, path: str) -> bool:
        return self._spark.catalog.tableExists(sql_name(path))

    def holdings(self, path: str) -> list[str]:
        if not self.exists(path):
            return []
        location = self.describe(path).detail("Location")
        return [location] if location else self._spark.table(sql_name(path)).inputFiles()

    def own_format(self, path: str) -> str | None:
        return self.describe(path).provider if self.exists(path) else None

    def describe(self, path: str) -> Description:
        sections: dict[str, list[tuple[str, str]]] = {}
        lines: list[tuple[str, str]] = []  # the columns come first, under no heading
        for name, value, *_ in self._spark.sql(f"DESCRIBE TABLE EXTENDED {sql_name(path)}").collect():
            if name.startswith("# ") and not value:
                lines = sections.setdefault(name, [])
            elif name not in ("", "# col_name"):
                lines.append((name, value))
        return Description(sections)

    def catalog_of(self, path: str) -> str:
        first, *rest = name_parts(path)
        catalog = self._spark.catalog
        # Of two parts, the first is a schema or a catalog. Spark lists only the catalogs that it has been asked about.
        if len(rest) == 2 or (rest and first in {each.name for each in catalog.listCatalogs()}):
            return first
        return catalog.currentCatalog()

    def drop(self, path: str) -> None:
        self._spark.sql(f"DROP TABLE IF EXISTS {sql_name(path)}")
