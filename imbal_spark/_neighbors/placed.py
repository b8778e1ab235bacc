"""All labelled rows as points on the executors, for the methods that look for neighbours across classes."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from imbal_spark._features.choice import Feature
from imbal_spark._features.transfer import FeatureProfile, encode_in_spark, values_per_row
from imbal_spark._neighbors import join
from imbal_spark._neighbors.families import USES, FeatureFrames, Maker, made
from imbal_spark._neighbors.join import Neighbourhoods
from imbal_spark._neighbors.metric import Metric
from imbal_spark._neighbors.space import Space, Spots
from imbal_spark._selection.selection import GROUP, KEY, Selection
from imbal_spark._spark.frames import count_tasks, local_frame, project, repartition_if_small
from imbal_spark._spark.hashing import hash_sql
from imbal_spark._spark.pinning.policy import CheckpointChain
from imbal_spark._spark.pool import MemoryPool, Pool
from imbal_spark._spark.spark_pool import SparkPool, pack_blocks
from imbal_spark._spark.table import INTERNAL, Field
from imbal_spark._spark.udfs import iter_groups, wrap_udf
from imbal_spark._utils import limits
from imbal_spark._utils.arrays import Ints
from imbal_spark.samplers.over.borders import Bases

_SAMPLE_VALUES = 1_000_000
_STRATUM, _FAMILY = f"{INTERNAL}stratum", f"{INTERNAL}family"


@dataclass(frozen=True)
class Placed:
    """`rows` have the `KEY` that their spots in `space` have."""

    space: Space
    rows: DataFrame
    frames: FeatureFrames
    traits: Sequence[FeatureProfile]
    metric: Metric
    width: int

    def with_keys(self, keys: Ints, *, keep: bool) -> DataFrame:
        if not len(keys):
            return self.rows.where(F.lit(not keep))
        return self.rows.join(
            local_frame(self.rows.sparkSession, {KEY: keys}), KEY, "left_semi" if keep else "left_anti"
        )

    def neighbourhoods(self, rows: DataFrame, bases: Bases, uses: Ints) -> Neighbourhoods:
        """Lazy. Only the bases and their neighbours, which are among `rows`, are shuffled: into bounded families."""
        spark, frames = rows.sparkSession, self.frames
        members, tasks = _families(spark, bases.keys[uses > 0], bases.neighbours[uses > 0], uses[uses > 0], self.width)
        links = [name for name in members.columns if name not in (_FAMILY, KEY, USES)]
        related = rows.join(local_frame(spark, {name: each.to_numpy() for name, each in members.items()}), KEY, "inner")

        def make(maker: Maker, schema: T.StructType) -> DataFrame:
            def each_family(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
                for _, pieces in iter_groups(batches, _FAMILY):
                    frame = pd.concat(pieces)
                    near = pd.Index(frame[KEY]).get_indexer(frame[links].to_numpy().ravel()).reshape(len(frame), -1)
                    yield from made(maker, frames.family(frame, near))

            narrow = project(related, GROUP, *members.columns, *encode_in_spark(frames.features))
            return (
                narrow.repartition(tasks, _FAMILY)
                .sortWithinPartitions(_FAMILY)
                .mapInPandas(wrap_udf(each_family), schema)
            )

        keys = members[KEY].unique()
        parents = rows.join(local_frame(spark, {KEY: keys}), KEY, "left_semi")
        return Neighbourhoods(parents, len(keys), self.traits, {0: self.metric}, make)


@contextmanager
def placed(
    selection: Selection, class_of: Ints, strata: Sequence[Field], features: Sequence[Feature], standardize: bool
) -> Iterator[Placed]:
    """One pass turns the rows into points, which are kept for the block where Spark allows."""
    rows, width = int(selection.sizes.sum()), values_per_row(selection.table.df, features)
    share = np.full(len(class_of), max(1000, _SAMPLE_VALUES // width) / rows)
    frames, keyed = (
        FeatureFrames(features, selection.ids, class_of, share),
        selection.with_keys_shuffling_repeats_only(),
    )
    values = f"{hash_sql(strata)} AS {_STRATUM}", *encode_in_spark(features)
    with closing(CheckpointChain()) as relay:
        pool: Pool[Any]
        if rows <= limits.DRIVER_SEARCH_ROWS and rows * width <= _SAMPLE_VALUES:
            pool = MemoryPool([selection.collect(*values)])
        else:
            narrow = repartition_if_small(project(keyed, GROUP, KEY, *values), rows)
            pool = SparkPool(
                pack_blocks(narrow, lambda frame: frame, limits.SEARCH_BLOCK_VALUES // width), relay, keep_source=True
            )
        sample, traits = frames.inspected(pool.gather(frames.inspect), rows)
        metric = Metric.fit(frames.columns(sample), standardize)

        def to_spots(frame: pd.DataFrame) -> Spots:
            groups, points = frames.group_of(frame), metric.points(frames.columns(frame), len(frame))
            keys, stratum = frame[KEY].to_numpy(), frame[_STRATUM].to_numpy()
            return Spots(keys, groups, frames.class_of[groups], stratum, points, np.empty((len(frame), 0)))

        pool.update(to_spots)
        sizes = np.bincount(class_of, selection.sizes).astype(np.int64)
        most_rows = max(100, join.closure_values(keyed.sparkSession) // 2 // width)
        yield Placed(Space(pool, sizes, most_rows), keyed, frames, traits, metric, width)


def _families(spark: SparkSession, keys: Ints, near: Ints, uses: Ints, width: int) -> tuple[pd.DataFrame, int]:
    """Each family's rows: its bases, with their uses and neighbours, and those neighbours. Also the tasks to use."""
    tasks, k = count_tasks(spark, int(uses.sum())), near.shape[1]
    load = np.maximum(uses * (4 * tasks / uses.sum()), (k + 1) * width / limits.PARENT_BATCH_VALUES)
    family = np.cumsum(load).astype(np.int64)
    own = {_FAMILY: family, KEY: keys, USES: uses} | {f"{INTERNAL}near{place}": near[:, place] for place in range(k)}
    guests = dict.fromkeys(own, 0) | {_FAMILY: np.repeat(family, k), KEY: near.ravel()}
    return pd.concat([pd.DataFrame(own), pd.DataFrame(guests)]).drop_duplicates([_FAMILY, KEY]), tasks
