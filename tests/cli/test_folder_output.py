"""What --overwrite does to a folder."""

import os
import shutil
from pathlib import Path

import pytest

from tests.io.folders import REPORT, contents, make_files, replace_report

UNDER = ["resample", "--method", "random-under"]


def test_overwrite_names_a_foreign_file_and_deletes_nothing(job, failure, spark, source, tmp_path):
    command = [*UNDER, "--input", source, "--overwrite", "--output"]
    job(*command, tmp_path / "out")
    parts = set(os.listdir(tmp_path / "out"))
    spark.range(0, 1, 1, 1).write.mode("append").parquet(str(tmp_path / "out"))
    (appended,) = (name for name in set(os.listdir(tmp_path / "out")) - parts if name.startswith("part-"))
    make_files(tmp_path, ["single.csv", "reports/2024/budget.xlsx"])
    before = contents(tmp_path)
    assert f'holds "{appended}",' in failure(*command, tmp_path / "out")
    assert "single.csv is a file" in failure(*command, tmp_path / "single.csv")
    assert '"2024/budget.xlsx"' in failure(*command, tmp_path / "reports")
    assert contents(tmp_path) == before


@pytest.mark.slow
def test_a_saved_model_beside_its_report_is_an_earlier_result(spark, job, source, tmp_path):
    job("evaluate", "--input", source, "--output", tmp_path / "out")
    job("evaluate", "--input", source, "--output", tmp_path / "out", "--overwrite")
    shutil.copytree(Path(__file__).parents[1] / "models/saved/v1-trees", tmp_path / "out/model")
    replace_report(spark, tmp_path / "out")
    assert sorted(os.listdir(tmp_path / "out")) == REPORT
