"""Writing what `train` returns, for the jobs train and demo."""

from imbal_spark._io.folder_output import FolderOutput
from imbal_spark.cli.jobs import JobResult
from imbal_spark.cli.tracking import Tracker
from imbal_spark.errors import StorageError
from imbal_spark.workflows.results import TrainingResult


def write_training_result(
    result: TrainingResult, output: FolderOutput, *, allow_pickle: bool = False, tracker: Tracker | None = None
) -> JobResult:
    """Write the model, metrics.json and report.html, and then log them to MLflow if there is a `tracker`."""
    data = result.to_dict()
    report = result.report.html()
    with output.staging() as staged:
        result.model.save(f"{staged}/model", allow_pickle=allow_pickle)
        # Spark writes the model, and this process writes the other files. Under Connect those may be two machines.
        if not output.files.exists(f"{staged}/model/manifest"):
            raise StorageError(f"The Spark server and this machine do not share {output}. Use a path that both see.")
        output.write_results(staged, data, report)

    paragraphs = [str(result), f"Wrote model/, metrics.json and report.html to {output}"]
    if tracker:
        run_id = tracker.log_run(data, report, str(output))
        data["mlflow_run_id"] = run_id
        paragraphs.append(f"Logged the MLflow run {run_id}")
    return JobResult("\n\n".join(paragraphs), data)
