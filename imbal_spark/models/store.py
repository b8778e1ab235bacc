"""The saved model: a folder of plain arrays and a JSON manifest, as the manual's page on the model format describes.

`encoding` makes both. The manifest is written last and has a checksum of everything, so a partial or altered folder is
refused.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from pyspark.sql import SparkSession

from imbal_spark._spark.failures import SPARK_ERRORS
from imbal_spark._spark.frames import has_files
from imbal_spark._spark.globs import escape_glob
from imbal_spark.errors import ParameterError, StorageError
from imbal_spark.models import encoding
from imbal_spark.models.migration import upgrade_manifest

if TYPE_CHECKING:
    from imbal_spark.models.model import Model

FORMAT = "imbal-spark model"

VERSION = 3
"""Raise it with any change to the format, and teach `migration` to read the version before."""

_ARRAYS_SCHEMA = "name string, part int, data binary"

_PART_BYTES = 1 << 22
"""An array is stored in rows of 4 MiB, far below the 128 MiB that Connect allows for a row."""

_READ_ERRORS: tuple[type[Exception], ...] = (ValueError, KeyError, TypeError, *SPARK_ERRORS)

_PICKLE_WARNING = (
    "The model's members have no format of plain data, so they are kept as pickles, and loading a pickle can run "
    "any code. Pass allow_pickle=True"
)


def save(spark: SparkSession, path: str, model: "Model", *, allow_pickle: bool) -> None:
    if any(member.pickled for member in model.ensembles.members) and not allow_pickle:
        raise ParameterError(f"{_PICKLE_WARNING} to save it all the same, or train with another estimator.")
    if has_files(spark, path):
        raise StorageError(f"{path} exists already. Save the model to a new path, or delete that one first.")
    arrays = encoding.encode_arrays(model)
    manifest = {"format": FORMAT, "version": VERSION, **encoding.encode_manifest(model)}
    text = json.dumps(manifest | {"checksum": _checksum(manifest, arrays)}, indent=1)
    _write_arrays(spark, f"{path}/arrays", arrays)
    spark.createDataFrame([(text,)], "value string").coalesce(1).write.text(f"{path}/manifest", compression="none")


def load(spark: SparkSession, path: str, *, allow_pickle: bool) -> dict[str, Any]:
    """Read the fields of a `Model`."""
    _check_model_exists(spark, path)
    manifest, arrays = _read_and_verify(spark, path)
    manifest = upgrade_manifest(manifest)
    if arrays["pickles"] and not allow_pickle:
        raise StorageError(f"{_PICKLE_WARNING} if you trust {path}.")
    return encoding.decode_fields(manifest, arrays)


def _write_arrays(spark: SparkSession, folder: str, arrays: Mapping[str, bytes]) -> None:
    rows = []
    for name, data in arrays.items():
        for part, start in enumerate(range(0, len(data), _PART_BYTES)):
            rows.append((name, part, bytearray(data[start : start + _PART_BYTES])))
    spark.createDataFrame(rows, _ARRAYS_SCHEMA).coalesce(1).write.parquet(folder)


def _read_arrays(spark: SparkSession, folder: str) -> dict[str, bytes]:
    """An empty array has no rows, so any name that is absent gives empty bytes."""
    parts_by_name = defaultdict(list)
    for row in sorted(spark.read.schema(_ARRAYS_SCHEMA).parquet(escape_glob(folder)).collect()):
        parts_by_name[row.name].append(row.data)
    return defaultdict(bytes, {name: b"".join(parts) for name, parts in parts_by_name.items()})


def _check_model_exists(spark: SparkSession, path: str) -> None:
    if has_files(spark, f"{path}/manifest"):
        return
    if has_files(spark, f"{path}/arrays"):
        raise StorageError(f"The model at {path} has no manifest: it was not saved or copied whole. Save it again.")
    if has_files(spark, f"{path}/model/manifest"):
        raise StorageError(f"There is no model at {path}. Did you mean {path.rstrip('/')}/model?")
    raise StorageError(f"There is no model at {path}. Check the path.")


def _read_and_verify(spark: SparkSession, path: str) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The manifest, as it was saved but for its checksum, and the arrays."""
    damaged = StorageError(f"The model at {path} is damaged or incomplete. Copy or save it again.")
    try:
        files = spark.read.text(escape_glob(f"{path}/manifest"), wholetext=True).collect()
        manifest = json.loads("".join(file.value for file in files))
        if manifest["format"] == FORMAT and manifest["version"] > VERSION:
            raise StorageError(
                f"The model at {path} has format version {manifest['version']}, and this imbal-spark reads up to "
                f"{VERSION}. Upgrade imbal-spark."
            )
        arrays = _read_arrays(spark, f"{path}/arrays")
        saved_checksum = manifest.pop("checksum")
        if saved_checksum != _checksum(manifest, arrays):
            raise damaged
    except _READ_ERRORS as error:
        raise damaged from error
    return manifest, arrays


def _checksum(manifest: Mapping[str, Any], arrays: Mapping[str, bytes]) -> str:
    digest = hashlib.sha256(json.dumps(manifest, sort_keys=True, separators=(",", ":")).encode())
    for name in sorted(arrays):
        digest.update(arrays[name])
    return digest.hexdigest()
