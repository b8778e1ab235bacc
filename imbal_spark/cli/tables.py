"""Catalog tables, which a job names as `table:NAME` and handles as it does paths."""

import re

from pyspark.sql import SparkSession

from imbal_spark._text import show
from imbal_spark.cli.places import TABLE, Places
from imbal_spark.errors import ParameterError, StorageError

_PART = r"[\w-]+|`[^`$]+`"


def sql_name(path: str) -> str:
    """The table's name, quoted for SQL."""
    return ".".join(f"`{part}`" for part in _parts(path))


def _parts(path: str) -> list[str]:
    name = path.removeprefix(TABLE)
    if not re.fullmatch(rf"({_PART})(\.({_PART})){{0,2}}", name):
        raise ParameterError(f"{show(name)} is no table name. Write it as table:catalog.schema.name, or shorter.")
    return [part.strip("`") for part in re.findall(_PART, name)]


class Tables(Places):
    def __init__(self, spark: SparkSession) -> None:
        self._spark = spark

    def resolve(self, path: str) -> str:
        catalog, parts = self._spark.catalog, _parts(path)
        if self.exists(path) and catalog.getTable(sql_name(path)).isTemporary:
            return path
        full = [catalog.currentCatalog(), catalog.currentDatabase()][: 3 - len(parts)] + parts
        return TABLE + ".".join(part if re.fullmatch(r"\w+", part) else f"`{part}`" for part in full).lower()

    def matches(self, pattern: str) -> list[str]:
        return [pattern] if self.exists(pattern) else []

    def exists(self, path: str) -> bool:
        return self._spark.catalog.tableExists(sql_name(path))

    def rename(self, source: str, target: str) -> None:
        # Spark's own catalog takes the new name without the catalog's.
        self._spark.sql(f"ALTER TABLE {sql_name(source)} RENAME TO {sql_name(target).removeprefix('`spark_catalog`.')}")

    def delete(self, path: str) -> None:
        self._spark.sql(f"DROP TABLE IF EXISTS {sql_name(path)}")

    def aside(self, path: str, state: str) -> str:
        *namespace, name = _parts(path)
        return TABLE + ".".join(f"`{part}`" for part in (*namespace, f"{name}__imbal_{state.replace('-', '_')}"))

    def holdings(self, path: str) -> list[str]:
        if not self.exists(path):
            return []
        location = self._details(path).get("Location")
        return [location] if location else self._spark.table(sql_name(path)).inputFiles()

    def own_format(self, path: str) -> str | None:
        return self._details(path).get("Provider", "").lower() or None if self.exists(path) else None

    def check_writable(self, path: str, in_place: bool) -> None:
        *namespace, _ = _parts(path)
        if namespace and not self._spark.catalog.databaseExists(".".join(f"`{part}`" for part in namespace)):
            raise StorageError(f"There is no schema {'.'.join(namespace)}. Create it, or change --output.")
        kind = self._spark.catalog.getTable(sql_name(path)).tableType if self.exists(path) else "MANAGED"
        if kind != "MANAGED" and not in_place:
            raise StorageError(
                f"{path} is {'an external table' if kind == 'EXTERNAL' else 'a view'}, which this job cannot replace "
                "safely. Name another table."
            )

    def _details(self, path: str) -> dict[str, str]:
        lines = [row[:2] for row in self._spark.sql(f"DESCRIBE TABLE EXTENDED {sql_name(path)}").collect()]
        names = [name for name, _ in lines]
        return dict(lines[names.index("") :]) if "" in names else {}  # the columns come first
