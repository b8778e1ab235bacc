"""The neighbour search, on one thread."""

import faiss
import numpy as np
from benchmarks.bench import Case
from scipy.spatial import cKDTree
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

from imbal_spark._neighbors.points import KeyedPoints, Points
from imbal_spark._neighbors.search import find_neighbors


def our_search(values):
    rows = KeyedPoints.of(Points.of(values), np.arange(len(values)))
    return find_neighbors(rows, rows, 6).without_self(rows.keys).keys


def flat_index(values):
    index = faiss.IndexFlatL2(values.shape[1])
    singles = values.astype(np.float32)
    index.add(singles)
    return index.search(singles, 6)[1][:, 1:]


SEARCHES = {
    "ours": our_search,
    "scikit-learn": lambda values: NearestNeighbors(n_neighbors=5).fit(values).kneighbors(return_distance=False),
    "faiss flat": flat_index,
    "SciPy's k-d tree": lambda values: cKDTree(values, balanced_tree=False).query(values, 6)[1][:, 1:],
}


def agree(results):
    for name, found in results.items():
        # faiss computes in float32, and so swaps some near ties.
        assert (found == results["ours"]).mean() >= (0.99 if name == "faiss flat" else 1), name


def search(title, values, with_tree):
    def on_one_thread(name):
        def work():
            with threadpool_limits(1):
                return SEARCHES[name](values)

        return work

    peers = {name: on_one_thread(name) for name in list(SEARCHES)[1 : 3 + with_tree]}
    return Case(f"5 neighbours, {len(values):,} x {values.shape[1]}, {title}", on_one_thread("ours"), peers, agree)


def kernel(bench):
    yield search("Gaussian", np.random.default_rng(0).normal(size=(bench.rows(50_000), 30)), False)


def shapes(bench):
    """The k-d tree runs where it can be the best: it takes minutes on the wide Gaussians."""
    random = np.random.default_rng(0)
    for rows, features in ((50_000, 5), (30_000, 10), (20_000, 100), (20_000, 300)):
        yield search("Gaussian", random.normal(size=(bench.rows(rows), features)), features <= 10)
    values = random.normal(size=(bench.rows(50_000), 30))
    yield search("50 clusters", values + 5 * random.normal(size=(50, 30))[random.integers(50, size=len(values))], True)


GROUPS = kernel, shapes
