"""LightGBM's and XGBoost's classifiers as members.

Neither library is a dependency, so each is imported only where a member of it is scored. A fitted booster is kept in
its library's own text format, which holds no code.

Array code: no Spark.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from imbal_spark._utils.arrays import Floats, Matrix
from imbal_spark._utils.text import quote
from imbal_spark.errors import MissingSparkError, StorageError

LIBRARY_OF_CLASSIFIER = {"LGBMClassifier": "lightgbm", "XGBClassifier": "xgboost"}

_LIGHTGBM_SETTINGS = {"verbose": -1, "deterministic": True, "force_col_wise": True}
"""Left to itself, LightGBM logs into the worker's output, and picks how to add its sums by timing both ways."""


def import_library(library: str) -> Any:
    try:
        return import_module(library)
    except ImportError:
        raise MissingSparkError(
            f"The estimator needs the package {library}. Install it on the driver and on every executor."
        ) from None


def library_of(estimator: Any) -> str | None:
    """The library of a LightGBM or XGBoost classifier, or None for any other estimator."""
    library = type(estimator).__module__.partition(".")[0]
    return library if library in LIBRARY_OF_CLASSIFIER.values() else None


def suit_to_a_task(estimator: Any) -> None:
    """Give an estimator the settings that a Spark task needs, unless it has its own."""
    if library_of(estimator) != "lightgbm":
        return
    given = estimator.get_params()
    if not given.keys() & {"verbosity", "force_row_wise", *_LIGHTGBM_SETTINGS}:
        estimator.set_params(**_LIGHTGBM_SETTINGS)
    if given["n_jobs"] is None:
        estimator.set_params(n_jobs=0)  # This is as many threads as Spark gives the task, and not every core.


def stop_early_on(estimator: Any, x: Matrix, y: np.ndarray, weights: Floats, patience: int) -> dict[str, Any]:
    """Make a booster stop on these rows, and return the arguments that its `fit` then needs."""
    if library_of(estimator) == "lightgbm":
        stopping = import_library("lightgbm").early_stopping(patience, verbose=False)
        return {"eval_set": [(x, y)], "eval_sample_weight": [weights], "callbacks": [stopping]}
    if not estimator.early_stopping_rounds and estimator.booster != "gblinear":
        estimator.set_params(early_stopping_rounds=patience)
    return {"eval_set": [(x, y)], "sample_weight_eval_set": [weights], "verbose": False}


def own_margins(estimator: Any, x: Matrix) -> Floats:
    """The log-odds that the fitted classifier itself gives."""
    if library_of(estimator) == "lightgbm":
        return estimator.predict(x, raw_score=True)
    return estimator.predict(x, output_margin=True)


def save_booster(estimator: Any) -> bytes:
    """The fitted classifier in its library's text format, up to its best round if it stopped early."""
    if library_of(estimator) == "lightgbm":
        return estimator.booster_.model_to_string().encode()
    booster = estimator.get_booster()
    if hasattr(booster, "best_iteration"):
        booster = booster[: booster.best_iteration + 1]
    return bytes(booster.save_raw("json"))


def load_booster(library: str, saved: bytes) -> Callable[[Matrix], Floats]:
    """The function from rows to log-odds of what `save_booster` gave."""
    module, booster = _open(library, saved)
    if library == "lightgbm":
        return lambda x: booster.predict(x, raw_score=True)
    return lambda x: booster.predict(module.DMatrix(x), output_margin=True).astype(float)


def load_contributions(library: str, saved: bytes) -> Callable[[Matrix], Matrix]:
    """The function from rows to the library's own SHAP values. Their last column is the base value."""
    module, booster = _open(library, saved)
    if library == "lightgbm":
        return lambda x: booster.predict(x, pred_contrib=True)
    return lambda x: booster.predict(module.DMatrix(x), pred_contribs=True).astype(float)


def _open(library: str, saved: bytes) -> tuple[Any, Any]:
    """The library's module, and its booster."""
    if library not in LIBRARY_OF_CLASSIFIER.values():  # The name comes from a file, and importing a module runs it.
        raise StorageError(f"The model has a member of the unknown library {quote(library)}. Upgrade imbal-spark.")
    module = import_library(library)
    if library == "lightgbm":
        return module, module.Booster(model_str=saved.decode())
    return module, module.Booster(model_file=bytearray(saved))
