"""Logging a training run to MLflow."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from imbal_spark._utils.params import TEXT, Params, is_number, param
from imbal_spark._utils.text import to_json
from imbal_spark.errors import ParameterError, StorageError

_PARAMETER_CHARACTERS = 250


@dataclass(frozen=True, kw_only=True)
class TrackingSettings(Params):
    mlflow_experiment: str | None = param(None, TEXT, "log the run to this MLflow experiment, at MLFLOW_TRACKING_URI")

    def open(self) -> "Tracker | None":
        """Fails now rather than after the training."""
        if self.mlflow_experiment is None:
            return None
        try:
            from mlflow import MlflowClient
        except ImportError:
            raise ParameterError("--mlflow-experiment needs the package mlflow. Install it.") from None
        with _reaching("Check MLFLOW_TRACKING_URI and --mlflow-experiment."):
            client = MlflowClient()
            found = client.get_experiment_by_name(self.mlflow_experiment)
            if found and found.lifecycle_stage != "active":
                raise ValueError("the experiment is deleted")
            return Tracker(client, found.experiment_id if found else client.create_experiment(self.mlflow_experiment))


@dataclass(frozen=True)
class Tracker:
    client: Any
    experiment: str

    def log(self, data: Mapping[str, Any], report: str, output: str) -> str:
        """Log what `train` found, and return the run's id. The model is copied if this machine can open it."""
        from mlflow.entities import Metric, Param

        settings = data["model"]["settings"] | data["rule"] | {"method": data["method"]}
        figures = dict(data) | {
            f"{part}_{name}": each for part in ("validation", "test") for name, each in data[part].items()
        }
        with _reaching(f"The model and its report are at {output}."), tempfile.TemporaryDirectory() as folder:
            info = self.client.create_run(self.experiment, tags={"imbal_spark.output": output}).info
            status = "FAILED"
            try:
                self.client.log_batch(
                    info.run_id,
                    [
                        Metric(name, each, info.start_time, 0)
                        for name, each in figures.items()
                        if is_number(each) and name != "pos_label"
                    ],
                    [
                        Param(name, str(each)[:_PARAMETER_CHARACTERS])
                        for name, each in settings.items()
                        if each not in (None, [])
                    ],
                )
                Path(folder, "metrics.json").write_text(to_json(data), encoding="utf-8")
                Path(folder, "report.html").write_text(report, encoding="utf-8")
                self.client.log_artifacts(info.run_id, folder)
                if os.path.isdir(f"{output}/model"):
                    self.client.log_artifacts(info.run_id, f"{output}/model", "model")
                status = "FINISHED"
            finally:
                self.client.set_terminated(info.run_id, status)
        return info.run_id


@contextmanager
def _reaching(remedy: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each of MLflow's stores has errors of its own
        raise StorageError(f"Cannot log to MLflow: {str(error).partition(chr(10))[0].rstrip('.')}. {remedy}") from error
