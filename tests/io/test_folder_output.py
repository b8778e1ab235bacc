"""Replacing a folder without losing its earlier result, or any file that no job wrote."""

import errno
import os

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from imbal_spark._io.data_output import DataOutputSettings
from imbal_spark._io.folder_output import FolderOutput
from imbal_spark._io.storage.lookup import files_of
from imbal_spark._io.storage.mounted_files import MountedFiles
from imbal_spark._io.writing import delta
from imbal_spark._io.writing.foreign_files import find_foreign_files
from imbal_spark._io.writing.partitioning import Partitioning
from imbal_spark._spark.frames import has_files
from imbal_spark.errors import StorageError
from tests.io.folders import REPORT, contents, make_files, replace_report
from tests.support import bag

WRITE_UUID = "0f8fad5b-d9cb-469f-a165-70867728950e"
PART = f"part-00000-{WRITE_UUID}-c000.snappy.parquet"
ROWS = [PART, f".{PART}.crc", PART.replace("00000", "00001"), "_SUCCESS", "._SUCCESS.crc"]
MODEL = [f"model/{folder}/{name}" for folder in ("arrays", "manifest") for name in ROWS]
ON_DATABRICKS = [f"part-00000-tid-42-{WRITE_UUID}-7-1-c000.csv", "_started_42", "_committed_42"]
RESULTS = [ROWS, [*ROWS, "_imbal_marks", ".DS_Store"], REPORT, REPORT + MODEL, ON_DATABRICKS]
FOREIGN = [
    "budget.xlsx",
    "mine.parquet",
    "part-0.parquet",
    "part-00000.csv",
    ".env",
    "_notes",
    "model/notes.txt",
    "model/arrays/mine.parquet",
    f"year=2024/{PART}",
    "a/b/_SUCCESS",
    f"{PART}.bak",
    PART.replace("0f8f", "ffff"),
]


@given(st.sampled_from(RESULTS), st.sets(st.sampled_from(FOREIGN), max_size=3))
def test_exactly_the_files_added_to_a_result_are_foreign(tmp_path_factory, result, added):
    folder = tmp_path_factory.mktemp("result[1]")
    make_files(folder, result)
    make_files(folder, added, modified=10)
    assert set(find_foreign_files(MountedFiles(), str(folder))) == added


def test_a_users_own_report_and_links_are_foreign(tmp_path):
    make_files(tmp_path, REPORT)
    (tmp_path / "report.html").write_text("<p>mine</p>")
    (tmp_path / "link").symlink_to(tmp_path / "nowhere")
    assert set(find_foreign_files(MountedFiles(), str(tmp_path))) == {*REPORT, "link"}


def test_a_file_that_arrives_during_the_job_is_kept_and_so_is_the_result(spark, tmp_path):
    make_files(tmp_path / "out", REPORT)
    with pytest.raises(StorageError, match=r"late\.txt.*kept at .*_out-unfinished"):
        replace_report(spark, tmp_path / "out", lambda: make_files(tmp_path / "out", ["late.txt"]))
    assert set(contents(tmp_path / "out")) == {*REPORT, "late.txt"}
    assert len(list(tmp_path.glob("_out-unfinished-*/metrics.json"))) == 1


def refuse(*arguments):
    raise OSError(errno.ENOSYS, "Function not implemented")


def test_a_file_system_without_rename_gets_its_output(spark, tmp_path, monkeypatch):
    monkeypatch.setattr(type(files_of(spark, str(tmp_path))), "rename", refuse)
    make_files(tmp_path / "earlier", REPORT + MODEL)
    for name in ("earlier", "first"):
        replace_report(spark, tmp_path / name)
        assert sorted(contents(tmp_path / name)) == REPORT
        assert '"new"' in (tmp_path / name / "metrics.json").read_text()
    assert sorted(os.listdir(tmp_path)) == ["earlier", "first"]


@pytest.mark.later_cases_slow
@pytest.mark.parametrize("can_rename", [True, False])
@pytest.mark.parametrize("recovers", [True, False])
def test_a_failure_at_any_step_of_the_swap_loses_neither_result(spark, tmp_path, monkeypatch, can_rename, recovers):
    storage_class = type(files_of(spark, str(tmp_path)))
    for failing_step in range(10):
        root = tmp_path / str(failing_step)
        make_files(root / "out", REPORT)
        earlier = contents(root / "out")
        steps = []

        def faulty(operation, steps=steps, failing_step=failing_step):
            def run(*arguments):
                steps.append(operation)
                has_failed = len(steps) > failing_step
                is_over = recovers and len(steps) > failing_step + 2
                return refuse() if has_failed and not is_over else operation(*arguments)

            return run

        with monkeypatch.context() as patch:
            patch.setattr(storage_class, "rename", faulty(storage_class.rename) if can_rename else refuse)
            patch.setattr(storage_class, "copy_file", faulty(storage_class.copy_file))
            patch.setattr(storage_class, "delete", faulty(storage_class.delete))
            try:
                replace_report(spark, root / "out")
                message = None
            except StorageError as error:
                message = str(error)
        whole = {folder.name: contents(folder) for folder in root.iterdir() if sorted(contents(folder)) == REPORT}
        new = [name for name, files in whole.items() if b'"new"' in files["metrics.json"]]
        if message is None:
            assert "out" in new
        else:
            assert earlier in whole.values()
            assert any(name in message for name in new)


def test_a_result_at_a_uri_is_checked_for_foreign_files(spark, tmp_path):
    spark.conf.set("fs.viewfs.mounttable.foreign.link./data", tmp_path.as_uri())
    make_files(tmp_path / "out", [*REPORT, "deep/er/mine.txt"])
    with pytest.raises(StorageError, match=r'holds "deep/er/mine.txt",|Spark Connect cannot replace'):
        replace_report(spark, "viewfs://foreign/data/out")


@pytest.mark.parametrize("name", ["run[1]", "run{1,2}", "run*", "run?", "run\\1"])
def test_a_name_with_wildcards_stands_for_itself(spark, tmp_path, monkeypatch, name):
    make_files(tmp_path / "run1", ["rows.json"])
    assert not has_files(spark, str(tmp_path / name))
    df = spark.range(0, 3, 1, 1)
    output = DataOutputSettings(output=str(tmp_path / name / "out")).claim(spark, [str(tmp_path / "run1")])
    with output.written(df) as rows:
        assert bag(rows) == bag(df)
    assert has_files(spark, str(tmp_path / name))
    with pytest.raises(StorageError, match="overlaps"):
        FolderOutput.claim(spark, str(tmp_path / name / "out"), overwrite=True, inputs=[str(tmp_path / name / "out")])


def test_csv_output_escapes_formulas_but_the_block_sees_the_original_values(spark, tmp_path):
    df = spark.createDataFrame([("-1", -1), ("+", 2)], "`=label` string, x int").coalesce(1)
    for escape, expected in (True, {"'=label": ["'-1", "'+"]}), (False, {"=label": ["-1", "+"]}):
        settings = DataOutputSettings(output=str(tmp_path / "out.csv"), overwrite=True, escape_formulas=escape)
        with settings.claim(spark, []).written(df) as rows:
            assert (rows.columns, bag(rows)) == (df.columns, bag(df))
        (part,) = (tmp_path / "out.csv").glob("*.csv")
        assert pd.read_csv(part).to_dict("list") == expected | {"x": [-1, 2]}


def test_an_error_in_the_block_writes_nothing(spark, tmp_path):
    spark.conf.set("fs.viewfs.mounttable.block.link./data", tmp_path.as_uri())
    for path in (f"{tmp_path}/out", "viewfs://block/data/out"):
        with pytest.raises(ZeroDivisionError), DataOutputSettings(output=path).claim(spark, []).written(spark.range(1)):
            raise ZeroDivisionError
    assert not os.listdir(tmp_path)


def test_a_delta_folder_is_told_its_partitioning_and_to_map_odd_names(spark, tmp_path, monkeypatch):
    """Delta is not installed, so this checks only what Spark's writer is given."""
    df = spark.range(1).selectExpr("id AS region", "id AS `Amount (EUR)`")
    calls = []
    writer = type(df.write)

    def record_arguments(self, *arguments):
        calls.append(arguments)
        return self

    def record_options(self, **options):
        calls.extend(options.items())
        return self

    monkeypatch.setattr(writer, "save", record_arguments)
    monkeypatch.setattr(writer, "options", record_options)
    monkeypatch.setattr(writer, "partitionBy", record_arguments)
    monkeypatch.setattr(delta, "folder_partitioning", lambda spark, path: Partitioning(columns=("region",)))
    make_files(tmp_path / "my [table]", ["_delta_log/0.json"])
    output = DataOutputSettings(output=str(tmp_path / "my [table]"), overwrite=True).claim(spark, [])
    with output.written(df):
        assert not calls
    assert {("region",), ("delta.columnMapping.mode", "name"), ("overwriteSchema", "true")} <= set(calls)
    assert calls[-1] == (output.destination.path, "delta")
    assert not delta.column_mapping_options(df.select("region"))
    assert delta.column_mapping_options(df.selectExpr("array(struct(*)) AS nested"))
