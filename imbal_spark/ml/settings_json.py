"""Settings as JSON values. Decoding builds objects of this package and scikit-learn estimators, and nothing else.

What JSON lacks is written as a dict that says what it stands for:

- a tuple as `{"tuple": [...]}`;
- a dict as `{"pairs": [[key, value], ...]}`, so that its keys keep their types;
- an object as `{"class": name, "settings": {...}}`.
"""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

import imbal_spark
from imbal_spark._utils.params import Label, Params
from imbal_spark.errors import ParameterError, StorageError

_ALLOWED_PACKAGES = ("imbal_spark", "sklearn")


def class_path(cls: type) -> str:
    return f"{cls.__module__}.{cls.__name__}"


def encode_settings(value: Any) -> Any:
    """Return `value` as what `json.dumps` takes, or raise a `ParameterError`."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if value is None or isinstance(value, Label):
        return value
    if isinstance(value, list):
        return [encode_settings(item) for item in value]
    if isinstance(value, tuple):
        return {"tuple": encode_settings(list(value))}
    if isinstance(value, Mapping):
        return {"pairs": [[encode_settings(key), encode_settings(item)] for key, item in value.items()]}

    module = type(value).__module__
    if isinstance(value, Params) and module.startswith("imbal_spark."):
        return _encode_our_object(value)
    if isinstance(value, BaseEstimator) and module.startswith("sklearn."):
        return _encode_estimator(value)
    raise ParameterError(
        f"A stage with the setting {value!r} cannot be saved. Use plain values, and scikit-learn's own estimators."
    )


def _encode_our_object(value: Params) -> dict[str, Any]:
    """A public class is recorded by its name alone, which leaves it free to move to another module."""
    cls = type(value)
    name = cls.__name__ if cls.__name__ in imbal_spark.__all__ else class_path(cls)
    return _encode_object(name, value.get_params(deep=False))


def _encode_estimator(estimator: BaseEstimator) -> dict[str, Any]:
    """Private modules and default values are left out, so that another version of scikit-learn can read the rest."""
    cls = type(estimator)
    public_module = cls.__module__.partition("._")[0]
    defaults = cls.__init__.__kwdefaults__ or {}
    changed = {
        name: value
        for name, value in estimator.get_params(deep=False).items()
        if name not in defaults or repr(value) != repr(defaults[name])  # `!=` would not do for NaN and arrays.
    }
    return _encode_object(f"{public_module}.{cls.__name__}", changed)


def _encode_object(class_name: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    return {"class": class_name, "settings": {name: encode_settings(value) for name, value in settings.items()}}


def decode_settings(encoded: Any) -> Any:
    """Return the value that `encode_settings` was given."""
    if isinstance(encoded, list):
        return [decode_settings(item) for item in encoded]
    if not isinstance(encoded, dict):
        return encoded
    if "tuple" in encoded:
        return tuple(decode_settings(encoded["tuple"]))
    if "pairs" in encoded:
        return dict(decode_settings(encoded["pairs"]))
    cls = _find_allowed_class(encoded["class"])
    return cls(**{name: decode_settings(value) for name, value in encoded["settings"].items()})


def _find_allowed_class(path: str) -> type:
    """Return the class at `path`. A saved file must not be able to import or call whatever it likes."""
    module, _, name = path.rpartition(".")
    module = module or "imbal_spark"
    package = module.partition(".")[0]
    # Importing a module such as __main__ would run it.
    if package in _ALLOWED_PACKAGES and "__" not in module:
        found = getattr(import_module(module), name, None)
        if isinstance(found, type) and issubclass(found, Params | BaseEstimator):
            return found
    raise StorageError(f"The saved stage needs {path}, which is not known here. Save it again.")
