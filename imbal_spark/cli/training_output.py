"""Writing what `train` returns, for the jobs train and demo."""

from imbal_spark._io.folder_output import FolderOutput
from imbal_spark.cli.jobs import JobResult
from imbal_spark.cli.tracking import Tracker
from imbal_spark.workflows.results import TrainingResult, write_result


def write_training_result(
    result: TrainingResult, output: FolderOutput, *, allow_pickle: bool = False, tracker: Tracker | None = None
) -> JobResult:
    """Write the model, metrics.json and report.html, and then log them to MLflow if there is a `tracker`."""
    report = write_result(result, output, allow_pickle=allow_pickle)
    data = result.to_dict()
    paragraphs = [str(result), f"Wrote model/, metrics.json and report.html to {output}"]
    if tracker:
        run_id = tracker.log_run(result, report, str(output), allow_pickle=allow_pickle)
        data["mlflow_run_id"] = run_id
        paragraphs.append(f"Logged the MLflow run {run_id}")
    return JobResult("\n\n".join(paragraphs), data)
