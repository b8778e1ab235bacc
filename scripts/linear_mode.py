"""The recall of neighbors="partition" on Parquet files of numbers: python scripts/linear_mode.py FILE:LABEL ...

SMOTE adds rows to the largest class, so that the search is large. The recall is the share of them that lie towards one
of their base row's true 5 nearest, by scikit-learn. The log gives the library's own estimate.
"""

import argparse
import logging

import numpy as np
from benchmarks.session import start
from sklearn.neighbors import NearestNeighbors

import imbal_spark as im

NEW_ROWS = 50_000
CHECKED_ROWS = 5000


def measure_recall(spark, frame, label, standardize):
    largest = frame[label].mode()[0]
    values = frame.drop(columns=label).to_numpy(float)
    in_class = values[frame[label] == largest]
    scale = in_class.std(axis=0) if standardize else 1

    sampler = im.SMOTE(
        label_col=label,
        id_col="id",
        sampling_strategy={largest: len(in_class) + NEW_ROWS},
        neighbors="partition",
        standardize=standardize,
        provenance=True,
    )
    rows = sampler.fit_resample(spark.createDataFrame(frame.assign(id=range(len(frame)))))
    pairs = rows.where("synthetic").select("base_id", "neighbor_id").toPandas().sample(CHECKED_ROWS, random_state=0)

    bases = values[pairs.base_id] / scale
    distances = np.linalg.norm(bases - values[pairs.neighbor_id] / scale, axis=1)
    farthest_true = NearestNeighbors(n_neighbors=6).fit(in_class / scale).kneighbors(bases)[0][:, -1]
    return np.mean(distances <= farthest_true * (1 + 1e-6))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", metavar="FILE:LABEL")
    sets = parser.parse_args().sets
    logging.basicConfig(format="%(message)s")
    logging.getLogger("imbal_spark._neighbors.planning").setLevel(logging.INFO)
    spark = start()
    for each in sets:
        path, _, label = each.rpartition(":")
        frame = spark.read.parquet(path).toPandas()
        for standardize in (False, True):
            recall = measure_recall(spark, frame, label, standardize)
            print(f"{path.rpartition('/')[2]}, standardize={standardize}: recall {recall:.3f}", flush=True)


if __name__ == "__main__":
    main()
