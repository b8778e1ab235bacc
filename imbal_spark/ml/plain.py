"""Settings as JSON. Reading them builds objects of this package and scikit-learn estimators, and nothing else."""

import dataclasses
from collections.abc import Mapping
from importlib import import_module
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

import imbal_spark
from imbal_spark._utils.params import Label, Params
from imbal_spark.errors import ParameterError, StorageError


def to_plain(value: Any) -> Any:
    kind = type(value)
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if value is None or isinstance(value, Label):
        return value
    if isinstance(value, list):
        return [to_plain(each) for each in value]
    if isinstance(value, tuple):
        return {"tuple": to_plain(list(value))}
    if isinstance(value, Mapping):
        return {"pairs": [[to_plain(key), to_plain(each)] for key, each in value.items()]}
    if isinstance(value, Params) and kind.__module__.startswith("imbal_spark."):
        name = kind.__name__ if kind.__name__ in imbal_spark.__all__ else f"{kind.__module__}.{kind.__name__}"
        return _object(name, {field.name: getattr(value, field.name) for field in dataclasses.fields(value)})
    if isinstance(value, BaseEstimator) and kind.__module__.startswith("sklearn."):
        # Defaults are left out, so that another version of scikit-learn can read the rest.
        defaults = kind.__init__.__kwdefaults__ or {}
        given = value.get_params(deep=False).items()
        changed = {name: each for name, each in given if name not in defaults or repr(each) != repr(defaults[name])}
        return _object(f"{kind.__module__.partition('._')[0]}.{kind.__name__}", changed)
    raise ParameterError(
        f"A stage with the setting {value!r} cannot be saved. Use plain values, and scikit-learn's own estimators."
    )


def from_plain(plain: Any) -> Any:
    if isinstance(plain, list):
        return [from_plain(each) for each in plain]
    if not isinstance(plain, dict):
        return plain
    if "tuple" in plain:
        return tuple(from_plain(plain["tuple"]))
    if "pairs" in plain:
        return dict(from_plain(plain["pairs"]))
    module, _, name = plain["class"].rpartition(".")
    is_allowed = module.partition(".")[0] in ("", "imbal_spark", "sklearn") and "__" not in module
    kind = getattr(import_module(module or "imbal_spark"), name, None) if is_allowed else None
    if not (isinstance(kind, type) and issubclass(kind, Params | BaseEstimator)):
        raise StorageError(f"The saved stage needs {plain['class']}, which is not known here. Save it again.")
    return kind(**{name: from_plain(each) for name, each in plain["settings"].items()})


def _object(name: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    return {"class": name, "settings": {name: to_plain(each) for name, each in settings.items()}}
