import argparse
import json
import logging
import os
import re
import socket
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pandas as pd
import pyspark
import pytest
import yaml

from imbal_spark._io.data_output import DataOutput
from imbal_spark.cli import config, session
from imbal_spark.cli.jobs import JOBS
from imbal_spark.cli.jobs.compare import ComparisonLogFilter
from imbal_spark.cli.logs import showing_only, showing_progress
from imbal_spark.cli.main import main
from imbal_spark.workflows import cross_validation, held_out

ROOT = Path(__file__).parents[2]


def test_profile_gives_counts_types_and_gaps(job, source):
    result = job("profile", "--input", source)
    assert (result["counts"], result["unlabelled"]) == ({"no": 80, "yes": 20}, 0)
    assert (result["columns"]["id"], result["missing"]["holed"]) == ("bigint", 1)


@pytest.mark.later_cases_slow
@pytest.mark.parametrize(
    ("method", "more", "counts"),
    [
        ("random-under", ["--sampling-strategy", "0.5"], {"no": 40, "yes": 20}),
        ("random-over", ["--set", "sampling_strategy={yes: 33}"], {"no": 80, "yes": 33}),
        ("easy-ensemble", ["--n-subsets", "3"], {"no": 60, "yes": 60}),
        ("smote", ["--feature-cols", "x,holed", "--provenance"], {"no": 80, "yes": 80}),
    ],
)
def test_resample_writes_what_it_reports(job, source, tmp_path, method, more, counts):
    result = job("resample", "--input", source, "--output", tmp_path / "out", "--method", method, *more)
    assert result["after"] == pd.read_parquet(tmp_path / "out").label.value_counts().to_dict() == counts
    assert "do not validate" in job.log
    assert os.listdir(tmp_path) == ["out"]


def test_evaluate_writes_metrics(job, source, tmp_path):
    result = job("evaluate", "--input", source, "--output", tmp_path / "out", "--metric", "recall", "--max-alerts", 10)
    assert json.loads((tmp_path / "out/metrics.json").read_text()) == result
    assert (result["roc_auc"], result["average_precision"], result["pos_label"]) == pytest.approx((1, 1, "yes"))
    assert (result["best_threshold"]["tp"], result["given_threshold"]["fp"]) == (10, 31)


@pytest.mark.slow
def test_the_demo_finds_the_rare_class(spark, capsys):
    main(["demo", "--n-samples", "5000"])
    assert float(re.search(r"roc_auc +([\d.]+)", capsys.readouterr().out)[1]) > 0.9


def test_flags_override_the_config_file_and_set_overrides_both(job, source, tmp_path):
    file = tmp_path / "job.yaml"
    file.write_text(f"input: {source}\npos_label: no\nweight_col:\nthreshold: 0.1\nmax-alerts: 1\nmin_recall: 0\n")
    result = job("evaluate", "--config", file, "--threshold", 0.2, "--max-alerts", 2, "--set", "max_alerts=3")
    assert (result["pos_label"], result["given_threshold"]["threshold"]) == ("no", 0.2)
    assert result["rule"] == {"metric": "f1", "max_alerts": 3, "min_recall": 0}


@pytest.mark.parametrize("name", JOBS)
def test_the_example_config_is_valid_and_names_every_setting(name):
    job = import_module(f"imbal_spark.cli.jobs.{name}")
    text = (ROOT / f"conf/{name}.yaml").read_text()
    declarations = config.declarations_by_name(job.PARAMS)
    assert set(re.findall(r"^(?:# )?(\w+):", text, re.MULTILINE)) == declarations.keys()
    given = yaml.load(text, yaml.BaseLoader)
    values = {key: declarations[key][0].metadata["type"].read(key, value) for key, value in given.items()}
    assert callable(job.prepare(values))


def test_a_comparison_logs_each_fit_but_not_its_steps_and_each_note_once(capsys):
    with showing_progress(verbose=False):
        with showing_only(ComparisonLogFilter()):
            for fold in (1, 2):
                cross_validation.log.info("Fold %d", fold)
                logging.getLogger("imbal_spark._features.choice").info("Features: %s", "x")
                held_out.log.info("a step")
                held_out.log.warning("%d odd rows", fold)
                session.log.info("still working")
        held_out.log.info("a later step")
    messages = [line.partition("] ")[2] for line in capsys.readouterr().err.splitlines()]
    first_fold = ["Fold 1", "Features: x", "note: 1 odd rows", "still working"]
    assert messages == [*first_fold, "Fold 2", "still working", "a later step"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("resample --method smote --label-col labl", 'Did you mean "label"'),
        ("resample --method smote --label-col one", "one class only"),
        ("resample --method smote --sampling-strategy 0.1", "below the present ratio"),
        ("resample --method smote --sampling-strategy 2", "sampling_strategy must be"),
        ("resample --method smote --k-neighbors 20", "needs 21"),
        ("resample --method smote", '"wild" holds infinity'),
        ("resample --method smote --set k_neighbours=3", 'Did you mean "k_neighbors"'),
        ("resample --method random-under --k-neighbors 3", "has no setting k_neighbors"),
        ("resample", "--method is missing"),
        ("resample --method smote --input nowhere", "nothing at nowhere"),
        ("resample --method smote --config nowhere.yaml", "Cannot read the config file"),
        ("resample --frobnicate", "Unrecognized arguments"),
        ("evaluate --score-col holed", "null, NaN or infinite in 1 row"),
        ("evaluate --min-recall 1 --max-alerts 3", "No threshold meets"),
    ],
)
def test_bad_input_gives_one_message_and_writes_nothing(failure, source, tmp_path, arguments, message):
    name, *flags = arguments.split()
    assert message in failure(name, "--input", source, "--output", tmp_path / "out", *flags)
    assert not os.listdir(tmp_path)


def test_an_empty_or_damaged_table_is_refused(failure, tmp_path):
    pd.DataFrame({"label": [1]})[:0].to_parquet(tmp_path / "empty.parquet")
    assert "no rows" in failure("profile", "--input", tmp_path / "empty.parquet")
    (tmp_path / "damaged.parquet").write_text("not what its name says")
    assert "not a Parquet file" in failure("profile", "--input", tmp_path / "damaged.parquet")
    (tmp_path / "adult.data").write_text("age,label\n39,low\n50,high\n")
    assert "Add --input-format" in failure("profile", "--input", tmp_path / "adult.data")


def test_a_setting_is_read_as_the_method_that_takes_it_declares_it():
    parser = argparse.ArgumentParser()
    classes = import_module("imbal_spark.cli.jobs.resample").PARAMS
    config.add_arguments(parser, classes)
    for text, value in (("[a, b]", ("a", "b")), ("0.5", 0.5), ("all", "all")):
        values = config.read_values(parser.parse_args(["--sampling-strategy", text]), classes)
        assert values == {"sampling_strategy": value}


def test_an_output_is_replaced_only_when_asked_and_only_by_a_whole_one(job, failure, source, tmp_path, monkeypatch):
    command = ["resample", "--input", source, "--output", tmp_path / "out", "--method", "random-under"]
    job(*command, "--sampling-strategy", "0.5")
    earlier = sorted(tmp_path.rglob("*"))
    assert "Add --overwrite" in failure(*command)
    with monkeypatch.context() as patch:
        patch.setattr(
            DataOutput, "write", lambda _, df, path: df.selectExpr("int(raise_error('full'))").write.save(path)
        )
        assert "full" in failure(*command, "--overwrite")
    assert sorted(tmp_path.rglob("*")) == earlier
    job(*command, "--overwrite")
    assert os.listdir(tmp_path) == ["out"]
    assert len(pd.read_parquet(tmp_path / "out")) == 40


def test_an_output_that_overlaps_the_input_is_refused_however_it_is_spelled(failure, source, tmp_path):
    (tmp_path / "link").symlink_to(source)
    for output in (source, source / "inside", source.parent, f"file://{source}/", f"{source}/x/..", tmp_path / "link"):
        command = ["--input", source, "--output", output, "--method", "random-under", "--overwrite"]
        assert "overlaps the input" in failure("resample", *command)


@pytest.mark.slow
def test_spark_submit_runs_a_launcher(source, tmp_path):
    tools = Path(sys.executable).parent
    environment = {name: value for name, value in os.environ.items() if not name.startswith("SPARK_")}
    environment["PATH"] = f"{tools}{os.pathsep}{os.environ['PATH']}"
    command = [tools / "spark-submit", "--master", "local[2]", ROOT / "jobs/resample_job.py", "--input", source]
    command += ["--output", "out", "--method", "smote", "--exclude-cols", "wild", "--json"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True)
    assert len(pd.read_parquet(tmp_path / "out")) == 160
    assert json.loads(done.stdout)["after"] == {"no": 80, "yes": 80}
    assert "do not validate" in done.stderr


@pytest.mark.slow
@pytest.mark.skipif(pyspark.__version__ < "4", reason="Spark 3.5 has no Connect server in its package")
def test_a_job_runs_where_spark_starts_in_connect_mode(tmp_path):
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", 15002))
        except OSError:
            pytest.skip("another Connect server has the port")
    pd.DataFrame({"x": range(40), "label": [0, 0, 0, 1] * 10}).to_parquet(tmp_path / "in.parquet")
    tools = Path(sys.executable).parent
    environment = {name: value for name, value in os.environ.items() if not name.startswith("SPARK_")}
    environment |= {"SPARK_CONNECT_MODE": "1", "SPARK_LOCAL_IP": "127.0.0.1"}
    environment["PATH"] = f"{tools}{os.pathsep}{os.environ['PATH']}"
    command = [sys.executable, ROOT / "jobs/resample_job.py", "--input", "in.parquet", "--method", "smote", "--json"]
    command += ["--output", "table:balanced"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert json.loads(done.stdout)["after"] == {"0": 30, "1": 30}
    assert len(pd.read_parquet(tmp_path / "spark-warehouse/balanced")) == 60


def test_an_output_that_a_killed_job_left_aside_comes_back(failure, source, tmp_path):
    (tmp_path / "_out-replaced").mkdir()
    (tmp_path / "_out-replaced/old.txt").write_text("precious")
    assert "--overwrite" in failure("evaluate", "--input", source, "--output", tmp_path / "out")
    assert (tmp_path / "out/old.txt").read_text() == "precious"


def test_paths_may_be_on_any_file_system_that_spark_reaches(job, failure, spark, source, tmp_path):
    """Hadoop's view file system stands for a remote one: Python cannot open its paths."""
    spark.conf.set("fs.viewfs.mounttable.tests.link./data", tmp_path.as_uri())
    command = ["evaluate", "--input", source, "--output", "viewfs://tests/data/out"]
    result = job(*command)
    (text,) = spark.read.text("viewfs://tests/data/out/metrics.json", wholetext=True).collect()[0]
    assert json.loads(text) == result
    assert sorted(name for name in os.listdir(tmp_path / "out") if name[0] != ".") == ["metrics.json", "report.html"]
    assert "exists already" in failure(*command)


def test_a_model_is_not_overwritten_by_another_job_and_delta_is_not_read_as_parquet(failure, source, tmp_path):
    for folder in ("model/manifest", "_delta_log"):
        (tmp_path / folder).mkdir(parents=True)
    for output in (tmp_path, tmp_path / "model"):
        assert "holds a model" in failure("evaluate", "--input", source, "--output", output, "--overwrite")
    assert "Delta table" in failure("profile", "--input", tmp_path, "--input-format", "parquet")
    assert 'not have the format "delta"' in failure("profile", "--input", tmp_path)
