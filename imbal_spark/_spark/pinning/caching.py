"""A cache that is released once no DataFrame refers to it.

Spark can rebuild a cache after an executor is lost, which it cannot do for a local checkpoint. But it keeps a cache
until it is told otherwise, and the results of this package are lazy, so no call knows when the last read is over. The
release is therefore left to Python's garbage collector.
"""

import copy
import logging
import threading
import uuid
import weakref

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from imbal_spark._spark.nested_types import contains_type, is_spatial
from imbal_spark._spark.table import is_connect

log = logging.getLogger(__name__)


def cached_while_used(df: DataFrame, owner: DataFrame | None = None) -> DataFrame:
    """`df` from a cache, or `df` itself where Spark cannot cache it. One Spark action fills the cache.

    The cache lasts as long as the DataFrames that are made from `owner` after this call, by default from the result.
    """
    if contains_type(df.schema, is_spatial):  # Spark's cache has no format for these
        return df
    # Spark shares one cache among equal plans. A unique condition, which is always true, keeps this cache apart from
    # the user's, and from a later read of the same path.
    cache = df.where(F.lit(uuid.uuid4().hex).isNotNull())
    try:
        cache.persist()
    except Exception as error:  # platforms refuse with all kinds of errors, and no row has been read yet
        log.debug("Spark keeps no cache: %s", error)
        return df
    # The finalizer holds on to `cache`, so the caller gets another DataFrame, which is free to be collected.
    rows = cache.toDF(*df.columns)
    finalizer = weakref.finalize(
        _shared_with_descendants(rows if owner is None else owner), _release_in_background, cache
    )
    finalizer.atexit = False  # the cache ends with the session anyway
    rows.count()
    return rows


def _shared_with_descendants(df: DataFrame) -> object:
    """An object that only `df` and the DataFrames made from it refer to.

    Under Connect they all hold its plan. On classic Spark they share only the Python object of its session, so `df` is
    given a copy of that object, which stands for the same session in the JVM.
    """
    if is_connect(df):
        return df._plan
    session = copy.copy(df.sparkSession)
    vars(session)["_copied_from"] = df.sparkSession  # keeps the caches that `df` itself reads
    df._session = session
    return session


def _release_in_background(cache: DataFrame) -> None:
    """Unpersist the cache from another thread.

    The garbage collector may run in the middle of a call to Spark, and that thread's connection cannot take a second
    call.
    """

    def release() -> None:
        try:
            cache.unpersist()
        except Exception as error:  # the session has ended, and its caches with it
            log.debug("Spark released no cache: %s", error)

    threading.Thread(target=release, name="imbal-spark-release", daemon=True).start()
