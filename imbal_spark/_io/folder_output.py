"""Output to a folder.

A result is written to a staging folder beside the output. Once it is complete, an earlier result is moved to a backup
folder, the new one is moved in, and only then is the backup deleted.
"""

import logging
import os
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

from pyspark.sql import SparkSession

from imbal_spark._io.storage.base import TABLE_PREFIX
from imbal_spark._io.storage.files import FILE_ERRORS, Files, MovableFiles
from imbal_spark._io.storage.lookup import files_of
from imbal_spark._io.storage.paths import contains
from imbal_spark._io.writing.foreign_files import METRICS_FILE, REPORT_FILE, find_foreign_files
from imbal_spark._io.writing.overlap import check_no_overlap
from imbal_spark._spark.failures import root_cause
from imbal_spark._utils.params import FLAG, TEXT, Params, param
from imbal_spark._utils.text import quote_all, to_json
from imbal_spark.errors import ParameterError, StorageError

log = logging.getLogger(__name__)

_FOREIGN_FILES_NAMED = 5
"""Enough to recognise the folder by. The listing stops there, as a mistaken --output may hold millions of files."""

_RANDOM_DIGITS = 12
"""Hexadecimal digits in a staging folder's name: too many for two jobs to draw the same, and few enough to read."""

_MODEL_MANIFESTS = ("model/manifest", "manifest")
"""Where a model's manifest lies in the result of a job, and in the model's own folder."""


@dataclass(frozen=True, kw_only=True)
class OutputSettings(Params):
    """The settings of a job that writes a folder of files, such as a report."""

    output: str | None = param(None, TEXT, "the folder to write")
    overwrite: bool = param(False, FLAG, "replace an earlier result, once the new one is whole")

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_output()

    def _check_output(self) -> None:
        if self.output and self.output.startswith(TABLE_PREFIX):
            raise ParameterError(f"This job writes files, which {self.output} cannot hold. Name a folder as --output.")


@dataclass(frozen=True)
class FolderOutput:
    """The folder that a job is to write. Get one from `claim`, and write to the path that `staging` gives."""

    files: Files
    path: str
    """The resolved path."""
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
        *,
        may_be_delta: bool = False,
    ) -> "FolderOutput":
        """Refuse, before any work, an output that would destroy something.

        `has_model` says that the job writes a model, and so may replace one. `may_be_delta` says that it writes rows
        and was asked for no other format, and so may replace those of a Delta table.
        """
        files = files_of(spark, path)
        resolved = files.resolve(path)
        check_no_overlap(spark, path, inputs)
        if contains(resolved, os.path.realpath(".")):
            raise StorageError(f"--output {path} holds the working folder, which it would replace. Name a new folder.")

        replaces_delta = may_be_delta and files.recorded_format(resolved) == "delta"
        output = cls(files, resolved, overwrite, replaces_delta)
        if isinstance(files, MovableFiles):
            output._restore_backup(files)  # A job may have been killed in the middle of its swap.

        manifests = [name for name in _MODEL_MANIFESTS if files.exists(f"{resolved}/{name}")]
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
        """Give a path to write to. It replaces the output if the `with` block succeeds, and is removed otherwise."""
        if self.is_written_in_place:
            yield self.path
            return
        assert isinstance(self.files, MovableFiles)
        staged = self._hidden_sibling(f"unfinished-{uuid.uuid4().hex[:_RANDOM_DIGITS]}")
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
        """Write a report and its metrics to the path that `staging` gave."""
        self.files.write(f"{staged}/{REPORT_FILE}", report.encode())
        self.files.write(f"{staged}/{METRICS_FILE}", f"{to_json(metrics)}\n".encode())

    def __str__(self) -> str:
        return _display_path(self.path)

    @property
    def _backup(self) -> str:
        """Where the earlier result lies during a swap. Every job uses this name, and so finds what another has left."""
        return self._hidden_sibling("replaced")

    def _hidden_sibling(self, suffix: str) -> str:
        # Spark's readers pass over names that begin with an underscore, unless they have an equals sign.
        parent, _, name = self.path.rpartition("/")
        return f"{parent}/_{name.replace('=', '-')}-{suffix}"

    def _check_replaceable(self) -> None:
        if not self.files.exists(self.path):
            return
        if isinstance(self.files, MovableFiles) and not self.replaces_delta:
            self._check_no_foreign_files(self.files)
        if not self.overwrite:
            raise StorageError(f"{self} exists already. Add --overwrite to replace it, or choose another --output.")
        if self.is_written_in_place and not self.replaces_delta:
            raise StorageError(f"Spark Connect cannot replace {self} safely. Write to a new --output.")

    def _check_no_foreign_files(self, files: MovableFiles) -> None:
        foreign = list(islice(find_foreign_files(files, self.path), _FOREIGN_FILES_NAMED))
        if foreign:
            finding = "is a file" if foreign == [""] else f"holds {quote_all(foreign)}"
            raise StorageError(
                f"{self} {finding}, which no job wrote there, and --overwrite replaces only a job's result. "
                "Move that away, or choose another --output."
            )

    def _swap(self, files: MovableFiles, staged: str) -> None:
        """Move the complete result at `staged` to the output. Whatever fails, it and the earlier one are both kept."""
        backup = self._backup
        where_kept = f"The new result is kept at {_display_path(staged)}"
        try:
            self._check_replaceable()  # Files may have arrived while the job ran.
            if files.exists(self.path):
                files.delete(backup)
                files.move(self.path, backup)
            files.move(staged, self.path)
        except StorageError as error:
            raise StorageError(f"{error} {where_kept}.") from error
        except BaseException as error:
            with suppress(*FILE_ERRORS):
                self._restore_backup(files)
            if not isinstance(error, FILE_ERRORS):
                raise
            if files.exists(backup):
                where_kept += f", and the earlier one at {_display_path(backup)}"
            raise StorageError(
                f"Cannot move the result to {self}: {root_cause(error)} {where_kept}. Move it by other means."
            ) from error

        try:
            files.delete(backup)
        except FILE_ERRORS as error:
            log.warning("The earlier result is left at %s: %s Delete it.", _display_path(backup), root_cause(error))

    def _restore_backup(self, files: MovableFiles) -> None:
        """Put the earlier result back, if a swap has moved it away and nothing has taken its path."""
        if files.exists(self._backup) and not files.exists(self.path):
            files.move(self._backup, self.path)


def _display_path(path: str) -> str:
    return path.removeprefix("file:")
