"""The saved model: a folder of plain arrays and a JSON manifest, which docs/model-format.md describes."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
from pyspark.sql import SparkSession

from imbal_spark._features.encoder import FeatureEncoder, ModelFeature
from imbal_spark._learning.ensemble import Ensemble, Member, Preparation
from imbal_spark._learning.trees import NODE
from imbal_spark._spark.failures import SPARK_ERRORS
from imbal_spark._spark.frames import has_files
from imbal_spark._spark.globs import escape_glob
from imbal_spark.errors import ParameterError, StorageError
from imbal_spark.models.migration import upgraded

FORMAT = "imbal-spark model"
VERSION = 2

_SCHEMA = "name string, part int, data binary"
_PART_BYTES = 1 << 22
_UNREADABLE: tuple[type[Exception], ...] = (ValueError, KeyError, TypeError, *SPARK_ERRORS)
_PLAIN = ("slope", "intercept", "neg_label", "pos_label", "label_type", "summary")
_NOT_PLAIN = (
    "The model's members are not trees or linear models, so they are kept as pickles, and loading a pickle can run "
    "any code. Pass allow_pickle=True"
)


def save(spark: SparkSession, path: str, model: Mapping[str, Any], allow_pickle: bool) -> None:
    members: list[Member] = model["ensemble"].members
    if any(member.pickled for member in members) and not allow_pickle:
        raise ParameterError(f"{_NOT_PLAIN} to save it all the same, or train with another estimator.")
    if has_files(spark, path):
        raise StorageError(f"{path} exists already. Save the model to a new path, or delete that one first.")
    arrays = {
        "nodes": b"".join(tree.tobytes() for member in members for tree in member.trees),
        "tree_sizes": np.array([len(tree) for member in members for tree in member.trees], "<i8").tobytes(),
        "numbers": b"".join(_numbers(member).astype("<f8").tobytes() for member in members),
        "pickles": b"".join(member.pickled for member in members),
    }
    manifest = {"format": FORMAT, "version": VERSION, **{name: model[name] for name in _PLAIN}}
    manifest |= {
        "threshold": repr(model["threshold"]),
        "features": [asdict(each) for each in model["encoder"].inputs],
        "votes": model["ensemble"].votes,
        "members": [
            {"weight": weight, **_describe(member)}
            for member, weight in zip(members, model["ensemble"].weights, strict=True)
        ],
    }
    parts = [
        (name, number, bytearray(data[start : start + _PART_BYTES]))
        for name, data in arrays.items()
        for number, start in enumerate(range(0, len(data), _PART_BYTES))
    ]
    text = json.dumps(manifest | {"checksum": _checksum(manifest, arrays)}, indent=1)
    spark.createDataFrame(parts, _SCHEMA).coalesce(1).write.parquet(f"{path}/arrays")
    spark.createDataFrame([(text,)], "value string").coalesce(1).write.text(f"{path}/manifest", compression="none")


def _numbers(member: Member) -> np.ndarray:
    return np.concatenate([member.coefficients, member.prepare.fill, member.prepare.bounds.ravel()])


def _describe(member: Member) -> dict[str, Any]:
    """The member's plain values, and how much of each array is its own."""
    return {
        "is_probability": member.is_probability,
        "bias": member.bias,
        "smoothing": member.smoothing,
        "trees": len(member.trees),
        "coefficients": member.coefficients.size,
        "fill": member.prepare.fill.size,
        "bounds": member.prepare.bounds.size,
        "pickled": len(member.pickled),
    }


def load(spark: SparkSession, path: str, allow_pickle: bool) -> dict[str, Any]:
    """The fields of a `Model`."""
    manifest, arrays = _read(spark, path)
    if arrays["pickles"] and not allow_pickle:
        raise StorageError(f"{_NOT_PLAIN} if you trust {path}.")
    sizes = np.frombuffer(arrays["tree_sizes"], "<i8")
    trees: Any = np.split(np.frombuffer(arrays["nodes"], NODE), np.cumsum(sizes)[:-1])
    numbers = np.frombuffer(arrays["numbers"], "<f8")
    pools, taken = {"trees": trees, "numbers": numbers, "pickles": arrays["pickles"]}, defaultdict(int)  # type: ignore[var-annotated]

    def take(pool: str, length: int) -> Any:
        taken[pool] += length
        return pools[pool][taken[pool] - length : taken[pool]]

    members = [
        Member(
            line["is_probability"],
            line["bias"],
            take("trees", line["trees"]),
            take("numbers", line["coefficients"]),
            Preparation(take("numbers", line["fill"]), take("numbers", line["bounds"]).reshape(2, -1)),
            take("pickles", line["pickled"]),
            line["smoothing"],
        )
        for line in manifest["members"]
    ]
    return {name: manifest[name] for name in _PLAIN} | {
        "threshold": float(manifest["threshold"]),
        "encoder": FeatureEncoder(
            [ModelFeature(**each | {"levels": tuple(each["levels"])}) for each in manifest["features"]]
        ),
        "ensemble": Ensemble(members, [line["weight"] for line in manifest["members"]], manifest["votes"]),
    }


def _read(spark: SparkSession, path: str) -> tuple[dict[str, Any], dict[str, bytes]]:
    if not has_files(spark, f"{path}/manifest"):
        if has_files(spark, f"{path}/arrays"):
            raise StorageError(f"The model at {path} has no manifest: it was not saved or copied whole. Save it again.")
        inner = f" Did you mean {path.rstrip('/')}/model?" if has_files(spark, f"{path}/model/manifest") else ""
        raise StorageError(f"There is no model at {path}.{inner or ' Check the path.'}")
    damaged = StorageError(f"The model at {path} is damaged or incomplete. Copy or save it again.")
    try:
        manifest = json.loads(
            "".join(row[0] for row in spark.read.text(escape_glob(f"{path}/manifest"), wholetext=True).collect())
        )
        if manifest["format"] == FORMAT and manifest["version"] > VERSION:
            raise StorageError(
                f"The model at {path} has format version {manifest['version']}, and this imbal-spark reads up to "
                f"{VERSION}. Upgrade imbal-spark."
            )
        parts = sorted(spark.read.schema(_SCHEMA).parquet(escape_glob(f"{path}/arrays")).collect())
        arrays = defaultdict(
            bytes, {name: b"".join(row.data for row in parts if row.name == name) for name, _, _ in parts}
        )
        if manifest.pop("checksum") != _checksum(manifest, arrays):
            raise damaged
    except _UNREADABLE as error:
        raise damaged from error
    return upgraded(manifest), arrays


def _checksum(manifest: Mapping[str, Any], arrays: Mapping[str, bytes]) -> str:
    digest = hashlib.sha256(json.dumps(manifest, sort_keys=True, separators=(",", ":")).encode())
    for name in sorted(arrays):
        digest.update(arrays[name])
    return digest.hexdigest()
