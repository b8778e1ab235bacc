"""What can be checked without Databricks. In the Connect run nothing can be cached, as on serverless compute."""

import sys
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

import imbal_spark as im

ROOT = Path(__file__).parents[1]
JOB = yaml.safe_load((ROOT / "conf/databricks.yml").read_text())["resources"]["jobs"]["train_and_score"]


@pytest.fixture(scope="module")
def table(spark):
    im.make_classification(spark, 1000, n_features=3, weights=[0.9], class_sep=3).write.saveAsTable("labelled")
    yield "labelled"
    spark.sql("DROP TABLE labelled")


@pytest.mark.slow
@pytest.mark.on_connect
def test_the_notebook_runs_cell_by_cell(spark, table, tmp_path):
    first, _, rest = (ROOT / "jobs/databricks_notebook.py").read_text().partition("\n")
    assert first == "# Databricks notebook source"
    values = {"table": table, "model_path": str(tmp_path / "model")}
    shown = []
    widgets = SimpleNamespace(
        text=lambda name, default, label: values.setdefault(name, default), get=values.__getitem__
    )
    names = {
        "spark": spark,
        "dbutils": SimpleNamespace(widgets=widgets),
        "display": shown.append,
        "displayHTML": shown.append,
    }
    for cell in rest.split("\n# COMMAND ----------\n"):
        exec(cell, names)
    assert (shown[0].counts, shown[1].after) == ({0: 900, 1: 100}, {0: 540, 1: 540})
    assert "The decision" in shown[2]
    assert im.load_model(spark, tmp_path / "model").threshold == names["model"].threshold


def test_the_bundles_job_fits_the_schema_that_databricks_publishes():
    job = pytest.importorskip("databricks.bundles.jobs").Job
    assert [task.task_key for task in job.from_dict(JOB).tasks] == ["train", "score"]
    with pytest.raises(ValueError, match="Unexpected field"):
        job.from_dict(JOB | {"task": []})


@pytest.mark.slow
@pytest.mark.on_connect
def test_the_bundles_tasks_run_as_wheel_tasks_and_leave_the_session_running(spark, table, tmp_path, monkeypatch):
    monkeypatch.setenv("DATABRICKS_RUNTIME_VERSION", "client.4")
    variables = {
        "training_table": table,
        "new_table": table,
        "scored_table": "scored",
        "label_col": "label",
        "folder": tmp_path,
    }
    for task in (each["python_wheel_task"] for each in JOB["tasks"]):
        text = "\n".join(task["parameters"]).replace("{{job.run_id}}", "7").replace("${var.", "{")
        fast = ["--method=none", "--estimator=LogisticRegression"] if text.startswith("train") else []
        monkeypatch.setattr(sys, "argv", ["task", *text.format(**variables).split("\n"), *fast])
        assert metadata.distribution(task["package_name"]).entry_points[task["entry_point"]].load()() is None
    assert im.evaluate(spark.table("scored")).roc_auc > 0.8
    spark.sql("DROP TABLE scored")
