"""A model as a manifest and arrays of bytes, and back.

Each array holds the data of all members, or of all tables of target statistics, end to end. The manifest says how much
of it belongs to each. Its keys are part of the format, and so are the field names of `ModelFeature`, the decisions,
`Costs` and `Reference`.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from imbal_spark._features.encoder import FeatureEncoder, ModelFeature
from imbal_spark._features.statistics import LevelTable
from imbal_spark._learning.ensemble import CalibratedEnsembles, Ensemble, Member, Preprocessing
from imbal_spark._learning.sigmoid import Sigmoid
from imbal_spark._learning.trees import NODE
from imbal_spark.models.costs import Costs
from imbal_spark.models.decisions import ClassDecision, Decision, ThresholdDecision
from imbal_spark.models.fitted import FittedModel
from imbal_spark.models.histograms import N_SCORE_CELLS, Reference


def encode_manifest(model: FittedModel) -> dict[str, Any]:
    decision = asdict(model.decision)
    if "threshold" in decision:
        decision["threshold"] = repr(decision["threshold"])  # It may be infinite, which JSON has no number for.
    encoder = model.encoder
    calibrated = zip(model.ensembles.ensembles, model.ensembles.sigmoids, strict=True)
    return {
        "label_type": model.label_type,
        "summary": model.summary,
        "decision": decision,
        "features": [asdict(feature) for feature in encoder.inputs],
        "tables": [{"inputs": table.inputs, "keys": len(table.keys), "width": table.width} for table in encoder.tables],
        "sparse_row_values": encoder.sparse_row_values,
        "ensembles": [_ensemble_entry(ensemble, sigmoid) for ensemble, sigmoid in calibrated],
        "reference": None if model.reference is None else _reference_entry(model.reference),
    }


def _reference_entry(reference: Reference) -> dict[str, Any]:
    return {name: value for name, value in vars(reference).items() if name != "score_cells"}


def _ensemble_entry(ensemble: Ensemble, sigmoid: Sigmoid) -> dict[str, Any]:
    members = [_member_entry(*pair) for pair in zip(ensemble.members, ensemble.weights, strict=True)]
    return {"slope": sigmoid.slope, "intercept": sigmoid.intercept, "votes": ensemble.votes, "members": members}


def _member_entry(member: Member, weight: float) -> dict[str, Any]:
    """The member's plain values, and how much of each array is its own."""
    return {
        "weight": weight,
        "is_probability": member.is_probability,
        "bias": member.bias,
        "smoothing": member.smoothing,
        "trees": len(member.trees),
        "coefficients": member.coefficients.size,
        "fill": member.preprocessing.fill.size,
        "bounds": member.preprocessing.bounds.size,
        "pickled": len(member.pickled),
        "booster": len(member.booster),
        "library": member.library,
        "covers": len(member.covers),
        "center": member.center.size,
    }


def encode_arrays(model: FittedModel) -> dict[str, bytes]:
    members = model.ensembles.members
    trees = [tree for member in members for tree in member.trees]
    numbers = []
    for member in members:
        numbers += [member.coefficients, member.preprocessing.fill, member.preprocessing.bounds.ravel(), member.center]
    tables = [table.for_new_rows() for table in model.encoder.tables]
    return {
        "nodes": b"".join(tree.tobytes() for tree in trees),
        "tree_sizes": np.array([len(tree) for tree in trees], "<i8").tobytes(),
        "covers": b"".join(covers.astype("<f8").tobytes() for member in members for covers in member.covers),
        "score_cells": model.reference.score_cells.astype("<i8").tobytes() if model.reference else b"",
        "numbers": np.concatenate(numbers).astype("<f8").tobytes(),
        "pickles": b"".join(member.pickled for member in members),
        "boosters": b"".join(member.booster for member in members),
        "level_keys": b"".join(table.keys.astype("<i8").tobytes() for table in tables),
        "level_values": b"".join(table.values.astype("<f4").tobytes() for table in tables),
    }


def decode_fields(manifest: Mapping[str, Any], arrays: Mapping[str, bytes]) -> dict[str, Any]:
    """The fields of a `FittedModel`, from a manifest of the present version."""
    features = [ModelFeature(**entry | {"levels": tuple(entry["levels"])}) for entry in manifest["features"]]
    tables = tuple(_decode_tables(manifest["tables"], arrays))
    return {
        "label_type": manifest["label_type"],
        "summary": manifest["summary"],
        "decision": _decode_decision(manifest["decision"]),
        "encoder": FeatureEncoder(features, tables, manifest["sparse_row_values"]),
        "ensembles": _decode_ensembles(manifest["ensembles"], arrays),
        "reference": _decode_reference(manifest["reference"], arrays),
    }


class _Cursor:
    """Reads a sequence from its start, one slice after another."""

    def __init__(self, items: Any) -> None:
        self._items = items
        self._position = 0

    def take(self, length: int) -> Any:
        start = self._position
        self._position += length
        return self._items[start : self._position]


def _decode_decision(entry: dict[str, Any]) -> Decision:
    if "threshold" in entry:
        costs = Costs(**entry["costs"]) if entry.get("costs") else None
        return ThresholdDecision(entry["neg_label"], entry["pos_label"], float(entry["threshold"]), costs)
    return ClassDecision(**entry)


def _decode_reference(entry: dict[str, Any] | None, arrays: Mapping[str, bytes]) -> Reference | None:
    if entry is None:
        return None
    return Reference(**entry, score_cells=np.frombuffer(arrays["score_cells"], "<i8").reshape(-1, N_SCORE_CELLS))


def _decode_tables(entries: Sequence[Mapping[str, Any]], arrays: Mapping[str, bytes]) -> Iterator[LevelTable]:
    keys = _Cursor(np.frombuffer(arrays["level_keys"], "<i8"))
    values = _Cursor(np.frombuffer(arrays["level_values"], "<f4"))
    for entry in entries:
        shape = (entry["keys"], entry["width"])
        yield LevelTable(tuple(entry["inputs"]), keys.take(shape[0]), values.take(shape[0] * shape[1]).reshape(shape))


def _decode_ensembles(entries: Sequence[Mapping[str, Any]], arrays: Mapping[str, bytes]) -> CalibratedEnsembles:
    members = _Cursor(list(_decode_members([member for entry in entries for member in entry["members"]], arrays)))
    ensembles = []
    for entry in entries:
        weights = [member["weight"] for member in entry["members"]]
        ensembles.append(Ensemble(members.take(len(weights)), weights, votes=entry["votes"]))
    return CalibratedEnsembles(ensembles, [Sigmoid(entry["slope"], entry["intercept"]) for entry in entries])


def _decode_members(entries: Sequence[Mapping[str, Any]], arrays: Mapping[str, bytes]) -> Iterator[Member]:
    tree_ends = np.cumsum(np.frombuffer(arrays["tree_sizes"], "<i8"))
    trees = _Cursor(np.split(np.frombuffer(arrays["nodes"], NODE), tree_ends[:-1]))
    covers = _Cursor(np.frombuffer(arrays["covers"], "<f8"))
    numbers = _Cursor(np.frombuffer(arrays["numbers"], "<f8"))
    pickles = _Cursor(arrays["pickles"])
    boosters = _Cursor(arrays["boosters"])
    for entry in entries:
        coefficients = numbers.take(entry["coefficients"])
        fill = numbers.take(entry["fill"])
        bounds = numbers.take(entry["bounds"]).reshape(2, -1)
        member_trees = trees.take(entry["trees"])
        yield Member(
            is_probability=entry["is_probability"],
            bias=entry["bias"],
            trees=member_trees,
            covers=[covers.take(len(tree)) for tree in member_trees[: entry["covers"]]],
            center=numbers.take(entry["center"]),
            coefficients=coefficients,
            preprocessing=Preprocessing(fill, bounds),
            pickled=pickles.take(entry["pickled"]),
            booster=boosters.take(entry["booster"]),
            library=entry["library"],
            smoothing=entry["smoothing"],
        )
