"""Bringing the manifest of a model in an earlier format up to the present one."""

import re
from typing import Any

from imbal_spark._features.spelling import as_float32_would_spell

_FORMAT_1_SMOOTHING = 0.01
"""Format 1 stores no smoothing, because all its members were scored with this one."""

_FORMAT_1_SPELLINGS = {"boolean": r"true|false", "number": r"-?(0|[1-9]\d*)(\.\d*[1-9])?"}
"""Format 1 stores no types of categories, but it spells booleans and numbers in one way each."""


def upgrade_manifest(manifest: dict[str, Any]) -> dict[str, Any]:
    if manifest["version"] < 2:
        manifest = _from_format_1(manifest)
    if manifest["version"] < 3:
        manifest = _from_format_2(manifest)
    if manifest["version"] < 4:
        manifest = _from_format_3(manifest)
    return manifest


def _from_format_3(manifest: dict[str, Any]) -> dict[str, Any]:
    """It has no reference, and nothing of its members' training rows. It may spell a float32 code as a double."""
    features = [
        feature | {"levels": [level and as_float32_would_spell(level) for level in feature["levels"]]}
        if feature["level_type"] == "number"
        else feature
        for feature in manifest["features"]
    ]
    ensembles = [
        ensemble | {"members": [member | {"covers": 0, "center": 0} for member in ensemble["members"]]}
        for ensemble in manifest["ensembles"]
    ]
    return manifest | {"features": features, "ensembles": ensembles, "reference": None}


def _from_format_2(manifest: dict[str, Any]) -> dict[str, Any]:
    """It has one ensemble for two classes, and neither target statistics nor boosters."""
    members = [member | {"booster": 0, "library": None} for member in manifest["members"]]
    return manifest | {
        "decision": {name: manifest[name] for name in ("neg_label", "pos_label", "threshold")},
        "ensembles": [{name: manifest[name] for name in ("slope", "intercept", "votes")} | {"members": members}],
        "tables": [],
        "sparse_row_values": None,
    }


def _from_format_1(manifest: dict[str, Any]) -> dict[str, Any]:
    return manifest | {
        "members": [member | {"smoothing": _FORMAT_1_SMOOTHING, "bounds": 0} for member in manifest["members"]],
        "features": [feature | {"level_type": _infer_level_type(feature)} for feature in manifest["features"]],
    }


def _infer_level_type(feature: dict[str, Any]) -> str | None:
    if feature["kind"] != "category":
        return None
    levels = [level for level in feature["levels"] if level is not None]
    for level_type, spelling in _FORMAT_1_SPELLINGS.items():
        if levels and all(re.fullmatch(spelling, level) for level in levels):
            return level_type
    return "text"
