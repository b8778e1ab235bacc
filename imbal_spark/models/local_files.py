"""A model's files on this machine, without Spark."""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

from imbal_spark.models.store import Part

_PARTS_SCHEMA = pa.schema({"name": pa.string(), "part": pa.int32(), "data": pa.binary()})


class LocalFiles:
    read_errors: tuple[type[Exception], ...] = (OSError, pa.ArrowException)

    def has_files(self, path: str) -> bool:
        return Path(path).is_file() or any(file.is_file() for file in Path(path).rglob("[!._]*"))

    def read_text(self, folder: str) -> str:
        return "".join(file.read_text(encoding="utf-8") for file in _visible_files(folder))

    def write_text(self, folder: str, text: str) -> None:
        _new_file(folder, "txt").write_text(text, encoding="utf-8")

    def read_parts(self, folder: str) -> Iterable[Part]:
        rows = [row for file in _visible_files(folder) for row in parquet.ParquetFile(file).read().to_pylist()]
        return [(row["name"], row["part"], row["data"]) for row in rows]

    def write_parts(self, folder: str, parts: list[Part]) -> None:
        table = pa.table(list(map(list, zip(*parts, strict=True))), schema=_PARTS_SCHEMA)
        parquet.write_table(table, _new_file(folder, "parquet"))


def _visible_files(folder: str) -> list[Path]:
    """Spark's markers and checksums begin with a dot or an underscore."""
    return sorted(Path(folder).glob("[!._]*"))


def _new_file(folder: str, ending: str) -> Path:
    Path(folder).mkdir(parents=True, exist_ok=True)
    return Path(folder, f"part-00000.{ending}")
