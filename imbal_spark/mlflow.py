"""Models as an MLflow flavour, with a `pyfunc` that needs neither Spark nor Java.

MLflow's own files lie beside the model's, so the folder is an ordinary saved model too.
"""

import sys
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from imbal_spark import __version__
from imbal_spark._learning.boosters import import_library
from imbal_spark._utils.params import integer, optional
from imbal_spark._utils.public_api import public_api
from imbal_spark.errors import MissingSparkError, ParameterError, StorageError
from imbal_spark.models import store
from imbal_spark.models.fitted import FittedModel, cost_cols_beside_features
from imbal_spark.models.local import LocalModel, load_local_model
from imbal_spark.models.local_files import LocalFiles

try:
    import mlflow
    from mlflow.types.schema import AnyType, Array, ColSpec, DataType, Object, Property, Schema
except ImportError:
    raise MissingSparkError("imbal_spark.mlflow needs the package mlflow, 2.19 or later. Install it.") from None

__all__ = ["load_model", "log_model", "save_model"]

FLAVOR_NAME = "imbal_spark"

_SCORING_PACKAGES = ("numpy", "pandas", "pyarrow", "scipy")
"""Scoring imports no others, unless a member is a booster or a pickle."""

_TYPE_OF_LABEL = {bool: DataType.boolean, int: DataType.long, float: DataType.double, str: DataType.string}


@public_api()
def save_model(
    model: FittedModel,
    path: str,
    *,
    reasons: int | None = None,
    signature: Any = None,
    pip_requirements: list[str] | None = None,
    allow_pickle: bool = False,
    mlflow_model: Any = None,
) -> None:
    """Write a model in MLflow's format. It needs no Spark session.

    The `pyfunc` takes a pandas DataFrame, and returns one with `probability` and `prediction`. It takes a timestamp
    without a time zone to be on the clock of the Spark session that trained the model. `spark_udf` passes such
    timestamps, so run it in a session of that time zone.

    Parameters
    ----------
    model : Model or LocalModel
        The model, with its threshold or costs.
    path : str or Path
        A new folder on this machine.
    reasons : int, optional
        The `pyfunc` then also returns `reasons`: this many for each alert, and an empty list for other rows.
    signature : mlflow.models.ModelSignature, optional
        The default requires each column by its name, and leaves its type to the model. With fixed types, MLflow would
        refuse a whole number as a double, and could turn a missing category into the text "None".
    pip_requirements : list of str, optional
        By default this package and what it needs to score, at their present versions.
    allow_pickle : bool, default=False
        Save members that can only be pickled. The `pyfunc` then loads them.
    mlflow_model : mlflow.models.Model, optional
        The description to add the flavour to. `log_model` passes it.

    Examples
    --------
    >>> import mlflow
    >>> from sklearn.linear_model import LogisticRegression
    >>> model = im.ResampledClassifier(estimator=LogisticRegression()).fit(df)
    >>> im.mlflow.save_model(model, f"{folder}/flavour", reasons=2)
    >>> list(mlflow.pyfunc.load_model(f"{folder}/flavour").predict(df.limit(3).toPandas()))
    ['probability', 'prediction', 'reasons']
    """
    if not isinstance(model, FittedModel):
        raise ParameterError(f"model must be a fitted model, not {type(model).__name__}. Pass what fit returns.")
    path = store.PATH.check("path", path)
    reasons = optional(integer(1)).check("reasons", reasons)
    store.save(LocalFiles(), path, model, allow_pickle=allow_pickle)

    requirements = pip_requirements or _requirements(model)
    python_version = ".".join(map(str, sys.version_info[:3]))
    conda = {"channels": ["conda-forge"], "dependencies": [f"python={python_version}", "pip", {"pip": requirements}]}
    virtualenv = {"python": python_version, "build_dependencies": ["pip"], "dependencies": ["-r requirements.txt"]}
    Path(path, "requirements.txt").write_text("\n".join(requirements), encoding="utf-8")
    Path(path, "conda.yaml").write_text(yaml.safe_dump(conda), encoding="utf-8")
    Path(path, "python_env.yaml").write_text(yaml.safe_dump(virtualenv), encoding="utf-8")

    description = mlflow_model or mlflow.models.Model()
    description.signature = signature or _signature(model, with_reasons=reasons is not None)
    description.add_flavor(FLAVOR_NAME, version=__version__, reasons=reasons, allow_pickle=allow_pickle)
    mlflow.pyfunc.add_to_model(
        description, loader_module=__name__, conda_env="conda.yaml", python_env="python_env.yaml"
    )
    description.save(str(Path(path, "MLmodel")))


@public_api()
def log_model(model: FittedModel, name: str = "model", **options: Any) -> Any:
    """Log a model to the active MLflow run, or to a new one.

    Parameters
    ----------
    model : Model or LocalModel
        The model, with its threshold or costs.
    name : str, default="model"
        Its name within the run.
    **options : dict
        Those of `save_model`, and MLflow's own, such as `registered_model_name`.

    Returns
    -------
    mlflow.models.model.ModelInfo
        Its `model_uri` is what `load_model` and `mlflow.pyfunc.load_model` take.

    Examples
    --------
    >>> with mlflow.start_run():  # doctest: +SKIP
    ...     info = im.mlflow.log_model(model, "fraud", reasons=3)
    """
    is_mlflow_2 = mlflow.__version__.startswith("2.")
    naming = {"artifact_path": name} if is_mlflow_2 else {"artifact_path": None, "name": name}
    return mlflow.models.Model.log(**naming, flavor=sys.modules[__name__], model=model, **options)


@public_api()
def load_model(model_uri: str, *, allow_pickle: bool = False) -> Any:
    """Read a model of this flavour, to score Spark DataFrames. For pandas, use `mlflow.pyfunc.load_model`.

    Parameters
    ----------
    model_uri : str or Path
        A folder, or an address of MLflow's, such as "runs:/ID/model" or "models:/fraud/1".
    allow_pickle : bool, default=False
        Load members that were saved as pickles, which can run any code.

    Returns
    -------
    Model
        The model that was saved.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> im.mlflow.save_model(im.ResampledClassifier(estimator=LogisticRegression()).fit(df), f"{folder}/native")
    >>> im.mlflow.load_model(f"{folder}/native")
    <ResampledClassifier model for 1: 1 member, 4 features, threshold 0.1>
    """
    from imbal_spark import Model  # It needs pyspark, which a server lacks.

    model_uri = store.PATH.check("model_uri", model_uri)
    try:
        path = mlflow.artifacts.download_artifacts(model_uri)
    except (mlflow.MlflowException, OSError) as error:
        raise StorageError(f"MLflow cannot read {model_uri}: {str(error).rstrip('.')}. Check the address.") from error
    return Model(**store.load(LocalFiles(), path, allow_pickle=allow_pickle))


@dataclass(frozen=True)
class _PythonFunction:
    model: LocalModel
    reasons: int | None

    def predict(self, rows: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        # A feature may itself be called "probability", so the added columns get their names last.
        scored = self.model.transform(rows, probability_col="_imbal_probability", prediction_col="_imbal_prediction")
        result = scored.iloc[:, -2:].set_axis(["probability", "prediction"], axis=1)
        if self.reasons is None:
            return result
        decision = self.model.decision
        alerts = np.flatnonzero(result["prediction"] != decision.labels[decision.usual_position])
        explained = self.model.explain(rows.iloc[alerts], top=self.reasons, reasons_col="_imbal_reasons")
        reasons_by_row = dict(zip(alerts, explained.iloc[:, -1], strict=True))
        return result.assign(reasons=[reasons_by_row.get(row, []) for row in range(len(rows))])

    def get_raw_model(self) -> LocalModel:
        return self.model


def _load_pyfunc(path: str) -> _PythonFunction:
    """MLflow calls this. It already imports any module that the folder names, so the folder may allow pickles too."""
    flavor = mlflow.models.Model.load(path).flavors[FLAVOR_NAME]
    return _PythonFunction(load_local_model(path, allow_pickle=flavor["allow_pickle"]), flavor["reasons"])


def _signature(model: FittedModel, *, with_reasons: bool) -> Any:
    names = [*model.feature_cols, *cost_cols_beside_features(model)]
    outputs = [
        ColSpec(DataType.double if len(model.classes) == 2 else Array(DataType.double), "probability"),
        ColSpec(_TYPE_OF_LABEL[type(model.classes[0])], "prediction"),
    ]
    if with_reasons:
        parts = {"feature": DataType.string, "value": DataType.string, "contribution": DataType.double}
        reason = Object([Property(name, data_type, required=name != "value") for name, data_type in parts.items()])
        outputs.append(ColSpec(Array(reason), "reasons"))
    return mlflow.models.ModelSignature(Schema([ColSpec(AnyType(), name) for name in names]), Schema(outputs))


def _requirements(model: FittedModel) -> list[str]:
    members = model.ensembles.members
    versions = {"imbal-spark": __version__, "mlflow": mlflow.__version__}
    versions |= {package: version(package) for package in _SCORING_PACKAGES}
    versions |= {member.library: import_library(member.library).__version__ for member in members if member.library}
    if any(member.pickled for member in members):
        versions["scikit-learn"] = version("scikit-learn")
    return [f"{package}=={number}" for package, number in versions.items()]
