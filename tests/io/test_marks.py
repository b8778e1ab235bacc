"""The side file that keeps marks for formats without column metadata."""

import shutil

import pytest
from pyspark.sql import functions as F

from imbal_spark._io.data_output import DataOutputSettings
from imbal_spark._io.marks import restore_marks
from imbal_spark._io.storage.lookup import storage_of
from imbal_spark.errors import StorageError

MARK = {"imbal_spark.resampled": "SMOTE", "imbal_spark.pos_label": 1}


@pytest.fixture(scope="module")
def plain(spark):
    return spark.range(0, 4, 1, 1).select("id", (F.col("id") % 2).alias("is.fraud", metadata={"comment": "mine"}))


@pytest.fixture(scope="module")
def marked(plain):
    return plain.select("id", F.col("`is.fraud`").alias("is.fraud", metadata=MARK | {"comment": "not ours"}))


def save(df, path, **settings):
    output = DataOutputSettings(output=str(path), **settings).claim(df.sparkSession, [])
    with output.written(df):
        pass


def restored(plain, *paths):
    return restore_marks(plain.sparkSession, list(map(str, paths)), plain).schema["is.fraud"].metadata


def test_marks_come_back_by_column_name_however_the_output_is_named(plain, marked, tmp_path):
    out = tmp_path / "in" / "day=[1]"
    save(marked, out, output_format="csv")
    (part,) = out.glob("*.csv")
    for path in (out, f"{out}/", f"file:{out}", part, out.parent, tmp_path / "in/day*/*.csv"):
        assert restored(plain, path) == MARK | {"comment": "mine"}, path

    users_copy = shutil.copy(part, out / "mine.csv")
    assert restored(plain, users_copy) == restored(plain, tmp_path / "in/day=1") == {"comment": "mine"}
    part.unlink()
    assert restored(plain, users_copy) == MARK | {"comment": "mine"}

    (out / "_imbal_marks").write_text("[")
    with pytest.raises(StorageError, match="damaged"):
        restored(plain, out)


def test_many_paths_cost_a_few_listings_and_take_no_marks_from_their_neighbours(plain, marked, tmp_path, monkeypatch):
    save(marked, tmp_path / "day500", output_format="json")
    storage_class = type(storage_of(plain.sparkSession, str(tmp_path)))
    read_texts = storage_class.read_texts
    patterns = []

    def recording_read_texts(self, pattern):
        patterns.append(pattern)
        return read_texts(self, pattern)

    monkeypatch.setattr(storage_class, "read_texts", recording_read_texts)
    parts = [tmp_path / f"day{day}/part-0.json" for day in range(1000)]
    assert restored(plain, *parts) == MARK | {"comment": "mine"}
    assert len(patterns) < 10
    assert restored(plain, *parts[:500]) == {"comment": "mine"}


def test_marks_are_kept_at_a_uri_and_are_no_data_to_a_pattern(spark, plain, marked, tmp_path):
    spark.conf.set("fs.viewfs.mounttable.marks.link./data", tmp_path.as_uri())
    save(marked, "viewfs://marks/data/my out", output_format="json")
    for path in ("viewfs://marks/data/my out", "viewfs://marks/data/my*/*.json", tmp_path / "my out"):
        assert restored(plain, path) == MARK | {"comment": "mine"}, path
    assert spark.read.text(f"{tmp_path}/my out/*").count() == 4
