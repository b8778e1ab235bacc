"""Safe output: a result is written beside its place, and moved there only once it is whole."""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from pyspark.sql import SparkSession

from imbal_spark._params import FLAG, TEXT, Params, param
from imbal_spark._spark.udfs import SPARK_ERRORS
from imbal_spark.cli.config import to_json
from imbal_spark.cli.files import Files, contains, places_of
from imbal_spark.cli.places import TABLE, Places
from imbal_spark.cli.session import root_cause
from imbal_spark.errors import ParameterError, StorageError

_TRANSACTIONAL = ("delta", "iceberg")


@dataclass(frozen=True, kw_only=True)
class OutputSettings(Params):
    output: str | None = param(None, TEXT, "the folder to write")
    overwrite: bool = param(False, FLAG, "replace an output that exists, once the new one is whole")

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_place()

    def _check_place(self) -> None:
        if self.output and self.output.startswith(TABLE):
            raise ParameterError(f"This job writes files, which {self.output} cannot hold. Name a folder as --output.")


@dataclass(frozen=True, kw_only=True)
class PickleSettings(Params):
    allow_pickle: bool = param(False, FLAG, "allow a model whose members are pickled; loading one can run any code")


@dataclass(frozen=True)
class Output:
    files: Places
    path: str
    overwrite: bool
    replaced_format: str | None
    """Set if the output exists in a format that replaces its own rows in one transaction, and keeps its history."""

    @classmethod
    def claim(
        cls,
        spark: SparkSession,
        path: str,
        overwrite: bool,
        inputs: Sequence[str],
        has_model: bool = False,
        format: str | None = "files",
    ) -> "Output":
        """Refuse, before any work, an output that would destroy something."""
        files = places_of(spark, path)
        place = files.resolve(path)
        own = files.own_format(place)
        output = cls(files, place, overwrite, own if own in _TRANSACTIONAL and format in (None, own) else None)
        targets = [place, *_holdings(spark, files, place)]
        for source in (source for pattern in inputs for source in _sources(spark, pattern)):
            if any(contains(target, source) or contains(source, target) for target in targets):
                raise StorageError(f"--output {path} overlaps the input {source}. Write somewhere else.")
        files.check_writable(place, bool(output.replaced_format))
        if files.can_rename and files.exists(old := files.aside(place, "replaced")) and not files.exists(place):
            files.rename(old, place)  # a job was killed between its two renames
        is_safe = has_model or not isinstance(files, Files)
        if not is_safe and any(files.exists(f"{place}/{part}") for part in ("model/manifest", "manifest")):
            raise StorageError(f"--output {path} holds a model, which this job would delete. Name another folder.")
        output._check_free()
        if not files.can_rename and files.exists(place) and not output.replaced_format:
            raise StorageError(f"Spark Connect cannot replace {path} safely. Write to a new --output.")
        return output

    @contextmanager
    def staging(self) -> Iterator[str]:
        """A path to write to. It replaces the output if the block succeeds, and is removed otherwise."""
        if self.replaced_format or not self.files.can_rename:
            yield self.path
            return
        new, old = (self.files.aside(self.path, state) for state in (f"unfinished-{uuid.uuid4().hex[:12]}", "replaced"))
        try:
            yield new
            self._check_free()
            self._swap(new, old)
        except OSError as error:
            raise StorageError(f"Cannot write {self.path}: {root_cause(error)} Check --output.") from error
        finally:
            with suppress(OSError, *SPARK_ERRORS):
                self.files.delete(new)

    def write_results(self, staged: str, metrics: Mapping[str, Any], report: str) -> None:
        assert isinstance(self.files, Files)
        self.files.write(f"{staged}/report.html", report.encode())
        self.files.write(f"{staged}/metrics.json", f"{to_json(metrics)}\n".encode())

    def __str__(self) -> str:
        return self.path.removeprefix("file:")

    def _swap(self, new: str, old: str) -> None:
        if not self.files.exists(self.path):
            self.files.rename(new, self.path)
            return
        self.files.delete(old)
        self.files.rename(self.path, old)
        try:
            self.files.rename(new, self.path)
        except BaseException:
            self.files.rename(old, self.path)
            raise
        self.files.delete(old)

    def _check_free(self) -> None:
        if self.files.exists(self.path) and not self.overwrite:
            raise StorageError(f"{self} exists already. Add --overwrite to replace it, or choose another --output.")


def _sources(spark: SparkSession, pattern: str) -> list[str]:
    places = places_of(spark, pattern)
    return [
        each for match in places.matches(pattern) for each in (places.resolve(match), *_holdings(spark, places, match))
    ]


def _holdings(spark: SparkSession, places: Places, path: str) -> list[str]:
    """Only local paths are resolved: a catalog may forbid any access to its storage by path."""
    found = [unquote(each) for each in places.holdings(path)]
    return [places_of(spark, each).resolve(each) if each.startswith("file:") else each for each in found]
