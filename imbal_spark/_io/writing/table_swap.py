"""Replacing a table in a catalog that has no transactions.

The new rows go to a staging table first. Then the earlier rows are copied to a backup table, the table is dropped,
and the staged rows are copied to its name. At every moment each set of rows is complete in some table.

No table is renamed. Some catalogs refuse that, and Spark's in-memory one loses a renamed table's partitions.
"""

import uuid
import zlib
from contextlib import suppress

from imbal_spark._io.storage.base import TABLE_PREFIX
from imbal_spark._io.storage.tables import Tables, name_parts, quote_identifier
from imbal_spark._io.writing.table_writer import TableWriter
from imbal_spark._spark.failures import SPARK_ERRORS, root_cause
from imbal_spark.errors import StorageError

_MAX_STEM_BYTES = 32
"""With its suffix, a working table's name then has at most 63 bytes. PostgreSQL silently cuts a longer name off, which
would give two working tables the same one."""

_RANDOM_DIGITS = 12
"""The hexadecimal digits that tell staging tables apart: as many as those 63 bytes leave room for."""


def new_staging_table(path: str) -> str:
    """Return a name beside the table `path` that no other job uses."""
    return _working_table(path, f"unfinished_{uuid.uuid4().hex[:_RANDOM_DIGITS]}")


def swap_table(writer: TableWriter, staged: str, path: str) -> None:
    """Replace the table `path` by the complete result in `staged`. Whatever fails, both sets of rows are kept."""
    tables = writer.tables
    backup = _backup_table(path)
    try:
        tables.drop(backup)
        _backup_writer(tables).copy(path, backup)
        tables.drop(path)
        writer.copy(staged, path)
    except BaseException as error:
        with suppress(*SPARK_ERRORS):
            restore_backup(tables, path)
        if not isinstance(error, SPARK_ERRORS):
            raise
        earlier_rows = f", and the earlier rows in {backup}" if tables.exists(backup) else ""
        raise StorageError(
            f"Cannot replace {path}: {root_cause(error)} The new result is kept in {staged}{earlier_rows}."
        ) from error
    tables.drop(backup)
    tables.drop(staged)


def restore_backup(tables: Tables, path: str) -> None:
    """Put the earlier rows back, if a swap has dropped the table and nothing has taken its name."""
    backup = _backup_table(path)
    if tables.exists(backup) and not tables.exists(path):
        _backup_writer(tables).copy(backup, path)
        tables.drop(backup)


def _backup_writer(tables: Tables) -> TableWriter:
    """Use the catalog's default format, because the format of the new rows may be unable to hold the earlier ones."""
    return TableWriter(tables, format=None, options={})


def _backup_table(path: str) -> str:
    """Return the same name for every job, so that one job finds the backup that another has left."""
    return _working_table(path, "replaced")


def _working_table(path: str, suffix: str) -> str:
    *namespace, stem = name_parts(path)
    encoded = stem.encode()
    if len(encoded) > _MAX_STEM_BYTES:
        checksum = f"_{zlib.crc32(encoded):08x}"
        stem = encoded[: _MAX_STEM_BYTES - len(checksum)].decode(errors="ignore") + checksum
    parts = [*namespace, f"{stem}__imbal_{suffix}"]
    return TABLE_PREFIX + ".".join(map(quote_identifier, parts))
