"""Logging a training run to MLflow, which is optional and is imported only if an experiment is named."""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from imbal_spark._utils.params import TEXT, Params, is_number, param
from imbal_spark._utils.text import to_json
from imbal_spark.errors import ParameterError, StorageError
from imbal_spark.workflows.results import TrainingResult

_MAX_PARAMETER_CHARACTERS = 250
"""Older MLflow servers refuse a longer parameter value. The whole value is in metrics.json."""


@dataclass(frozen=True, kw_only=True)
class TrackingSettings(Params):
    """Where a training run is logged, if anywhere."""

    mlflow_experiment: str | None = param(None, TEXT, "log the run to this MLflow experiment, at MLFLOW_TRACKING_URI")

    def open_tracker(self) -> "Tracker | None":
        """Find or create the experiment, so that a wrong address fails now rather than after the training."""
        if self.mlflow_experiment is None:
            return None
        try:
            from mlflow import MlflowClient

            from imbal_spark.mlflow import save_model
        except ImportError:
            raise ParameterError("--mlflow-experiment needs the package mlflow, 2.19 or later. Install it.") from None
        with _translate_mlflow_errors(remedy="Check MLFLOW_TRACKING_URI and --mlflow-experiment."):
            client = MlflowClient()
            experiment = client.get_experiment_by_name(self.mlflow_experiment)
            if not experiment:
                return Tracker(client, client.create_experiment(self.mlflow_experiment), save_model)
            if experiment.lifecycle_stage != "active":
                raise ValueError("the experiment is deleted")
            return Tracker(client, experiment.experiment_id, save_model)


@dataclass(frozen=True)
class Tracker:
    """An MLflow experiment that is known to be reachable."""

    client: Any
    experiment_id: str
    save_model: Callable[..., None]

    def log_run(self, result: TrainingResult, report: str, output: str, *, allow_pickle: bool) -> str:
        """Log a result and its HTML report, which were written to `output`. Return the run's id."""
        with _translate_mlflow_errors(remedy=f"The model and its report are at {output}."):
            run_info = self.client.create_run(self.experiment_id, tags={"imbal_spark.output": output}).info
            status = "FAILED"
            try:
                self._log_metrics_and_parameters(run_info, result.to_dict())
                self._log_files(run_info.run_id, result, report, allow_pickle)
                status = "FINISHED"
            finally:
                self.client.set_terminated(run_info.run_id, status)
        return run_info.run_id

    def _log_metrics_and_parameters(self, run_info: Any, data: Mapping[str, Any]) -> None:
        from mlflow.entities import Metric, Param

        figures = dict(data)
        for part in ("validation", "test"):
            figures |= {f"{part}_{name}": value for name, value in data[part].items()}
        metrics = [
            Metric(name, value, timestamp=run_info.start_time, step=0)
            for name, value in figures.items()
            if is_number(value) and name != "pos_label"
        ]
        settings = data["model"]["settings"] | data["rule"] | {"method": data["method"]}
        parameters = [
            Param(name, str(value)[:_MAX_PARAMETER_CHARACTERS])
            for name, value in settings.items()
            if value not in (None, [])
        ]
        self.client.log_batch(run_info.run_id, metrics, parameters)

    def _log_files(self, run_id: str, result: TrainingResult, report: str, allow_pickle: bool) -> None:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "metrics.json").write_text(to_json(result.to_dict()), encoding="utf-8")
            Path(folder, "report.html").write_text(report, encoding="utf-8")
            self.save_model(result.model, Path(folder, "model"), allow_pickle=allow_pickle)
            self.client.log_artifacts(run_id, folder)


@contextmanager
def _translate_mlflow_errors(remedy: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Each of MLflow's stores has errors of its own.
        first_line = str(error).partition("\n")[0].rstrip(".")
        raise StorageError(f"Cannot log to MLflow: {first_line}. {remedy}") from error
