"""Base rows with their neighbours, on Spark: the common result of every route of the neighbour join."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import types as T

from imbal_spark._features.transfer import FeatureProfile
from imbal_spark._neighbors.graph import NeighborGraph, RowGenerator
from imbal_spark._neighbors.metric import DistanceMetric


@dataclass(frozen=True)
class Neighborhoods:
    rows: DataFrame
    """Every row that may be a base or a neighbour, with `KEY`."""
    n_rows: int
    profiles: Sequence[FeatureProfile]
    """For each feature."""
    metrics: Mapping[int, DistanceMetric]
    """The metric of each class, by its position; or a single one for all classes."""
    generate_rows: Callable[[RowGenerator, T.StructType], DataFrame]
    """Runs a generator on every `NeighborGraph`, wherever those are. The result is lazy, and has the given schema."""
    extrapolates: bool = False
    """Whether the graphs have `step_scales`."""


def generate_frames(generator: RowGenerator, graph: NeighborGraph) -> Iterator[pd.DataFrame]:
    """All new rows of one graph, as a pandas UDF yields them."""
    for batch in range(generator.count_batches(graph)):
        yield pd.DataFrame(generator.generate_batch(graph, batch), copy=False)
