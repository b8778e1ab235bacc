"""Output to a folder: a result is written beside its place, and moved there only once it is whole."""

import logging
import os
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

from pyspark.sql import SparkSession

from imbal_spark._io.files import FILE_ERRORS, Files, MovableFiles, files_of
from imbal_spark._io.foreign_files import METRICS_FILE, REPORT_FILE, foreign_files
from imbal_spark._io.overlap import check_no_overlap, contains
from imbal_spark._io.places import TABLE
from imbal_spark._spark.failures import root_cause
from imbal_spark._utils.params import FLAG, TEXT, Params, param
from imbal_spark._utils.text import quote_all, to_json
from imbal_spark.errors import ParameterError, StorageError

log = logging.getLogger(__name__)

# Enough to recognise the folder by. The listing stops there, as a mistaken --output may hold millions of files.
_FOREIGN_FILES_NAMED = 5


@dataclass(frozen=True, kw_only=True)
class OutputSettings(Params):
    output: str | None = param(None, TEXT, "the folder to write")
    overwrite: bool = param(False, FLAG, "replace an earlier result, once the new one is whole")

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
    files: Files
    path: str
    overwrite: bool
    replaces_delta: bool
    """Whether a Delta table lies there, whose own transaction will replace its rows."""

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
        files = files_of(spark, path)
        place = files.resolve(path)
        check_no_overlap(spark, path, inputs)
        if contains(place, os.path.realpath(".")):
            raise StorageError(f"--output {path} holds the working folder, which it would replace. Name a new folder.")
        output = cls(files, place, overwrite, format in (None, "delta") and files.own_format(place) == "delta")
        if isinstance(files, MovableFiles):
            output._put_back(files)  # a job may have been killed in the middle of its swap
        manifests = [name for name in ("model/manifest", "manifest") if files.exists(f"{place}/{name}")]
        if manifests and not has_model:
            raise StorageError(
                f"--output {path} holds a model ({manifests[0]}), which this job would delete. Name another folder."
            )
        output._check_replaceable()
        return output

    @property
    def is_written_in_place(self) -> bool:
        """Whether `staging` gives the output's own path, so that a write cannot be taken back."""
        return self.replaces_delta or not isinstance(self.files, MovableFiles)

    @contextmanager
    def staging(self) -> Iterator[str]:
        """A path to write to. It replaces the output if the block succeeds, and is removed otherwise."""
        if self.is_written_in_place:
            yield self.path
            return
        assert isinstance(self.files, MovableFiles)
        staged = self._aside(f"unfinished-{uuid.uuid4().hex[:12]}")
        try:
            yield staged
        except BaseException as error:
            with suppress(*FILE_ERRORS):
                self.files.delete(staged)
            if isinstance(error, OSError):
                raise StorageError(f"Cannot write {self}: {root_cause(error)} Check --output.") from error
            raise
        self._swap(self.files, staged)

    def write_results(self, staged: str, metrics: Mapping[str, Any], report: str) -> None:
        self.files.write(f"{staged}/{REPORT_FILE}", report.encode())
        self.files.write(f"{staged}/{METRICS_FILE}", f"{to_json(metrics)}\n".encode())

    def __str__(self) -> str:
        return _shown(self.path)

    def _aside(self, state: str) -> str:
        # Spark's readers pass over names that begin with an underscore, unless they have an equals sign.
        folder, _, name = self.path.rpartition("/")
        return f"{folder}/_{name.replace('=', '-')}-{state}"

    def _check_replaceable(self) -> None:
        if not self.files.exists(self.path):
            return
        if isinstance(self.files, MovableFiles) and not self.replaces_delta:
            foreign = list(islice(foreign_files(self.files, self.path), _FOREIGN_FILES_NAMED))
            if foreign:
                found = "is a file" if foreign == [""] else f"holds {quote_all(foreign)}"
                raise StorageError(
                    f"{self} {found}, which no job wrote there, and --overwrite replaces only a job's result. "
                    "Move that away, or choose another --output."
                )
        if not self.overwrite:
            raise StorageError(f"{self} exists already. Add --overwrite to replace it, or choose another --output.")
        if self.is_written_in_place and not self.replaces_delta:
            raise StorageError(f"Spark Connect cannot replace {self} safely. Write to a new --output.")

    def _swap(self, files: MovableFiles, staged: str) -> None:
        """Put the whole result at `staged` in its place. Whatever fails, it and the earlier result are both kept."""
        replaced = self._aside("replaced")
        kept = f"The new result is kept at {_shown(staged)}"
        try:
            self._check_replaceable()  # files may have arrived while the job ran
            if files.exists(self.path):
                files.delete(replaced)
                files.move(self.path, replaced)
            files.move(staged, self.path)
        except StorageError as error:
            raise StorageError(f"{error} {kept}.") from error
        except BaseException as error:
            with suppress(*FILE_ERRORS):
                self._put_back(files)
            if not isinstance(error, FILE_ERRORS):
                raise
            if files.exists(replaced):
                kept += f", and the earlier one at {_shown(replaced)}"
            raise StorageError(
                f"Cannot move the result to {self}: {root_cause(error)} {kept}. Move it by other means."
            ) from error
        try:
            files.delete(replaced)
        except FILE_ERRORS as error:
            log.warning("The earlier result is left at %s: %s Delete it.", _shown(replaced), root_cause(error))

    def _put_back(self, files: MovableFiles) -> None:
        """Return an earlier result that was moved aside, if nothing has taken its place."""
        replaced = self._aside("replaced")
        if files.exists(replaced) and not files.exists(self.path):
            files.move(replaced, self.path)


def _shown(path: str) -> str:
    return path.removeprefix("file:")
