"""The samplers that look across classes."""

import imblearn.combine
import imblearn.over_sampling
import imblearn.under_sampling
import numpy as np
from benchmarks.bench import Case, consume, in_memory
from benchmarks.sampling import IN_MEMORY

import imbal_spark as im

CLEANERS = ("TomekLinks", "EditedNearestNeighbours", "NearMiss")
GROWERS = ("BorderlineSMOTE", "ADASYN")
HYBRIDS = ("SMOTETomek", "SMOTEENN")


def peer_named(name):
    module = (
        imblearn.under_sampling if name in CLEANERS else imblearn.over_sampling if name in GROWERS else imblearn.combine
    )
    return getattr(module, name)(**{} if name in GROWERS else {"n_jobs": -1})


def nearly(results):
    """The new rows are other random ones, and imbalanced-learn's ADASYN misses its total."""
    np.testing.assert_allclose(results[IN_MEMORY], results["ours"], rtol=0.05)


def neighbors(bench):
    for name in (*CLEANERS, *GROWERS, *HYBRIDS):
        df = bench.table(60_000 if name in HYBRIDS else 120_000, 30, 0.02).drop("id")
        x, y = in_memory(df)
        yield Case(
            f"{name}, {len(y):,} x 30 at 2%",
            lambda name=name, df=df: consume(getattr(im, name)().fit_resample(df)),
            {IN_MEMORY: lambda name=name, x=x, y=y: np.bincount(peer_named(name).fit_resample(x, y)[1])},
            **{} if name in CLEANERS else {"check": nearly},
        )


GROUPS = (neighbors,)
