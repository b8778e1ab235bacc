"""The neighbour search, on one thread."""

from unittest import mock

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
    "scikit-learn": lambda values: NearestNeighbors(n_neighbors=5).fit(values).kneighbors(return_distance=False),
    "faiss flat": flat_index,
    "SciPy's k-d tree": lambda values: cKDTree(values, balanced_tree=False).query(values, 6)[1][:, 1:],
}


def agree(results):
    for name, found in results.items():
        # faiss computes in float32, and so swaps some near ties.
        assert (found == results["ours"]).mean() >= (0.99 if name == "faiss flat" else 1), name


def on_one_thread(find, values):
    def work():
        with threadpool_limits(1):
            return find(values)

    return work


def search(title, values, with_tree):
    names = ["scikit-learn", "faiss flat", "SciPy's k-d tree"] if with_tree else ["scikit-learn", "faiss flat"]
    peers = {name: on_one_thread(SEARCHES[name], values) for name in names}
    title = f"5 neighbours, {len(values):,} x {values.shape[1]}, {title}"
    return Case(title, on_one_thread(our_search, values), peers, agree)


def in_clusters(random, values):
    return values + 5 * random.normal(size=(50, values.shape[1]))[random.integers(50, size=len(values))]


def kernel(bench):
    yield search("Gaussian", np.random.default_rng(0).normal(size=(bench.rows(50_000), 30)), False)


def shapes(bench):
    """The k-d tree runs where it can be the best: it takes minutes on the wide Gaussians."""
    random = np.random.default_rng(0)
    for rows, features in ((50_000, 5), (30_000, 10), (20_000, 100), (20_000, 300)):
        yield search("Gaussian", random.normal(size=(bench.rows(rows), features)), features <= 10)
    values = random.normal(size=(bench.rows(50_000), 30))
    yield search("50 clusters", in_clusters(random, values), True)


def _never(*arguments):
    """Stands in for the test of whether a kernel suits the rows."""


def kernel_gains(bench):
    """Each specialised kernel on rows that it serves, against our own search without it."""
    random = np.random.default_rng(0)
    rows = bench.rows(50_000)
    cases = {
        "kd_tree": ("suits_a_tree", random.normal(size=(rows, 3))),
        "pruned": ("PrunedSearch.if_quicker", in_clusters(random, random.normal(size=(rows, 30)))),
        "symmetric": ("suits_symmetric_search", random.normal(size=(bench.rows(30_000), 300))),
    }
    for name, (switch, values) in cases.items():
        without = mock.patch(f"imbal_spark._neighbors.search.{switch}", _never)(our_search)
        peers = {"the other kernels": on_one_thread(without, values)}
        yield Case(f"{name}, {len(values):,} x {values.shape[1]}", on_one_thread(our_search, values), peers, agree)


GROUPS = kernel, shapes, kernel_gains
