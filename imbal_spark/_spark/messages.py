"""Shuffling a pool's messages, which are Python objects of any size.

A pickled message travels as many small rows. Spark 3.5 limits an Arrow batch by its rows alone, so with a row for each
message a worker would get its whole partition at once.
"""

import pickle
import secrets
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from operator import itemgetter

import pandas as pd
from pyspark.sql import DataFrame

from imbal_spark._spark.frames import count_tasks
from imbal_spark._spark.pool import Message
from imbal_spark._spark.udfs import wrap_udf
from imbal_spark._utils.arrays import batch_by_size

_COLUMNS = ["address", "turn", "message", "part", "data"]
_SCHEMA = "address bigint, turn bigint, message bigint, part bigint, data binary"

_PART_BYTES = 4096
"""Arrow's default batch of 10,000 rows then has 40 MB."""

_PARTS_PER_BATCH = 2048
"""A task hands 8 MB to Spark at a time, which spreads the fixed cost of a batch over many small messages."""

_ID_BITS = 63
"""A message's id fits a long, and two at one address are as good as never equal."""


def shuffle_messages(
    df: DataFrame, send: Callable[[Iterator[pd.DataFrame]], Iterable[Message]], n_addresses: int
) -> DataFrame:
    """The messages that `send` makes of each partition's batches, delivered for `read_messages`."""

    def write_messages(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        for messages in batch_by_size(map(_cut_into_rows, send(batches)), len, _PARTS_PER_BATCH):
            yield pd.DataFrame([row for rows in messages for row in rows], columns=_COLUMNS)

    sent = df.mapInPandas(wrap_udf(write_messages), _SCHEMA)
    n_tasks = count_tasks(df.sparkSession, n_addresses, per_task=1)
    return sent.repartition(n_tasks, "address").sortWithinPartitions("address", "turn", "message", "part")


def read_messages(batches: Iterable[pd.DataFrame]) -> Iterator[Message]:
    """The messages of one partition of `shuffle_messages`, sorted by address and turn."""
    rows = (row for batch in batches for row in zip(*(batch[name].tolist() for name in _COLUMNS), strict=True))
    for (address, turn, _), parts in groupby(rows, itemgetter(0, 1, 2)):
        yield Message(address, turn, pickle.loads(b"".join(part[-1] for part in parts)))


def _cut_into_rows(message: Message) -> list[tuple[int, int, int, int, bytes]]:
    """The id only keeps a message's parts together, so a task that is run again may draw another."""
    pickled = pickle.dumps(message.content, pickle.HIGHEST_PROTOCOL)
    heading = (int(message.address), message.turn, secrets.randbits(_ID_BITS))
    return [(*heading, start, pickled[start : start + _PART_BYTES]) for start in range(0, len(pickled), _PART_BYTES)]
