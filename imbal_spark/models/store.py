"""The saved model: a folder of plain arrays and a JSON manifest, as the manual's page on the model format describes.

`encoding` makes both. The manifest is written last and has a checksum of everything, so a partial or altered folder is
refused. The files are the same whether Spark (`spark_files`) or pyarrow (`local_files`) reads and writes them.
"""

import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, Protocol

from imbal_spark._utils.params import ParamType
from imbal_spark.errors import ParameterError, StorageError
from imbal_spark.models import encoding
from imbal_spark.models.fitted import FittedModel
from imbal_spark.models.migration import upgrade_manifest

PATH = ParamType("the path of a folder", lambda value: isinstance(value, str | os.PathLike), str)

FORMAT = "imbal-spark model"

VERSION = 4
"""Raise it with any change to the format, and teach `migration` to read the version before."""

_PART_BYTES = 1 << 22
"""An array is stored in rows of 4 MiB, far below the 128 MiB that Connect allows for a row."""

_PICKLE_WARNING = (
    "The model's members have no format of plain data, so they are kept as pickles, and loading a pickle can run "
    "any code. Pass allow_pickle=True"
)


Part = tuple[str, int, bytes]
"""A row of the arrays' table: an array's name, the number of one part of it, and that part."""


class ModelFiles(Protocol):
    """Reads and writes the two subfolders."""

    read_errors: tuple[type[Exception], ...]

    def has_files(self, path: str) -> bool: ...
    def read_text(self, folder: str) -> str: ...
    def write_text(self, folder: str, text: str) -> None: ...
    def read_parts(self, folder: str) -> Iterable[Part]: ...
    def write_parts(self, folder: str, parts: list[Part]) -> None: ...


def save(files: ModelFiles, path: str, model: FittedModel, *, allow_pickle: bool) -> None:
    if any(member.pickled for member in model.ensembles.members) and not allow_pickle:
        raise ParameterError(f"{_PICKLE_WARNING} to save it all the same, or train with another estimator.")
    if files.has_files(path):
        raise StorageError(f"{path} exists already. Save the model to a new path, or delete that one first.")
    arrays = encoding.encode_arrays(model)
    manifest = {"format": FORMAT, "version": VERSION, **encoding.encode_manifest(model)}
    text = json.dumps(manifest | {"checksum": _checksum(manifest, arrays)}, indent=1)
    parts = [
        (name, number, data[start : start + _PART_BYTES])
        for name, data in arrays.items()
        for number, start in enumerate(range(0, len(data), _PART_BYTES))
    ]
    files.write_parts(f"{path}/arrays", parts)
    files.write_text(f"{path}/manifest", text)


def load(files: ModelFiles, path: str, *, allow_pickle: bool) -> dict[str, Any]:
    """Read the fields of a `FittedModel`."""
    path = _find_model(files, path)
    manifest, arrays = _read_and_verify(files, path)
    manifest = upgrade_manifest(manifest)
    if arrays["pickles"] and not allow_pickle:
        raise StorageError(f"{_PICKLE_WARNING} if you trust {path}.")
    return encoding.decode_fields(manifest, arrays)


def _find_model(files: ModelFiles, path: str) -> str:
    """The model's own folder. `path` may also be what `train` wrote, which has the model in a subfolder."""
    for folder in (path, f"{path}/model"):
        if files.has_files(f"{folder}/manifest"):
            return folder
    if files.has_files(f"{path}/arrays"):
        raise StorageError(f"The model at {path} has no manifest: it was not saved or copied whole. Save it again.")
    raise StorageError(f"There is no model at {path}. Check the path.")


def _read_and_verify(files: ModelFiles, path: str) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The manifest, as it was saved but for its checksum, and the arrays."""
    damaged = StorageError(f"The model at {path} is damaged or incomplete. Copy or save it again.")
    read_errors: tuple[type[Exception], ...] = (ValueError, KeyError, TypeError, *files.read_errors)
    try:
        manifest = json.loads(files.read_text(f"{path}/manifest"))
        if manifest["format"] == FORMAT and manifest["version"] > VERSION:
            raise StorageError(
                f"The model at {path} has format version {manifest['version']}, and this imbal-spark reads up to "
                f"{VERSION}. Upgrade imbal-spark."
            )
        arrays = _join_parts(files.read_parts(f"{path}/arrays"))
        saved_checksum = manifest.pop("checksum")
        if saved_checksum != _checksum(manifest, arrays):
            raise damaged
    except read_errors as error:
        raise damaged from error
    return manifest, arrays


def _join_parts(parts: Iterable[Part]) -> dict[str, bytes]:
    """An empty array has no parts, so any name that is absent gives empty bytes."""
    parts_by_name = defaultdict(list)
    for name, _, data in sorted(parts):
        parts_by_name[name].append(data)
    return defaultdict(bytes, {name: b"".join(data) for name, data in parts_by_name.items()})


def _checksum(manifest: Mapping[str, Any], arrays: Mapping[str, bytes]) -> str:
    digest = hashlib.sha256(json.dumps(manifest, sort_keys=True, separators=(",", ":")).encode())
    for name in sorted(arrays):
        digest.update(arrays[name])
    return digest.hexdigest()
