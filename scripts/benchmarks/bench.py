"""What the benchmark's cases are made of."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

import imbal_spark as im


def all_close(results):
    for result in results.values():
        np.testing.assert_allclose(result, results["ours"], rtol=0, atol=1e-9)


@dataclass
class Case:
    title: str
    ours: Callable[[], Any]
    peers: dict[str, Callable[[], Any]] = field(default_factory=dict)
    check: Callable[[dict[str, Any]], str | None] = all_close
    """Raises unless the results agree, and may give an addition to the title."""


@dataclass
class Bench:
    spark: SparkSession
    folder: str
    scale: float
    is_warming: bool

    def rows(self, full):
        return max(min(full, 2000), int(full * self.scale / (10 if self.is_warming else 1)))

    def path(self, name, make):
        """Of a Parquet table that is written on first use."""
        if not os.path.exists(path := f"{self.folder}/{name}"):
            make().write.parquet(path)
        return path

    def table_path(self, rows=5_000_000, features=30, share=0.01):
        size = self.rows(rows)
        weights = [1 - max(share, 20 / size)]
        make = lambda: im.make_classification(self.spark, size, n_features=features, weights=weights)  # noqa: E731
        return self.path(f"table-{size}-{features}-{share}", make)

    def table(self, *shape, **named):
        return self.spark.read.parquet(self.table_path(*shape, **named))


def in_memory(df):
    """The features and the labels, as arrays."""
    frame = df.toPandas()
    return np.ascontiguousarray(frame.drop(columns=["id", "label"], errors="ignore")), frame.label.to_numpy()


def consume(df):
    """Compute every value of every row, and return the class counts."""
    numbers = [f"double(`{name}`)" for name, kind in df.dtypes if kind in ("int", "bigint", "double")]
    others = [f"`{name}`" for name, kind in df.dtypes if kind not in ("int", "bigint", "double")]
    touched = df.selectExpr(
        "label", f"greatest({', '.join(numbers)}, double(hash({', '.join([*others, '0'])}))) AS all"
    )
    return [row[1] for row in sorted(touched.groupBy("label").agg(F.count("*"), F.max("all")).collect())]
