"""BalanceCascade, the self-paced ensemble and RUSBoost on rows in memory, without a JVM."""

import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeClassifier

from imbal_spark._learning.ensemble import Ensemble
from imbal_spark._learning.member import MemberFitter
from imbal_spark._learning.rounds import Rounds
from imbal_spark._spark.pool import MemoryPool
from imbal_spark.models.balance_cascade import train_cascade
from imbal_spark.models.rusboost import train_rusboost
from imbal_spark.models.self_paced import train_self_paced
from tests.learning.rows import make_rows

FITTER = MemberFitter(DecisionTreeClassifier(max_depth=4), 0, "within_class")
METHODS = {
    "cascade": partial(train_cascade, n_stages=4),
    "self-paced": partial(train_self_paced, n_members=4, n_bins=5),
    "rusboost": partial(train_rusboost, n_members=4, learning_rate=1),
}


def make_rounds(blocks, fit_member=FITTER.fit, *, minority_is_positive=True):
    return Rounds(MemoryPool(blocks), fit_member, minority_is_positive, max_member_rows=10**6)


@pytest.mark.parametrize("name", METHODS)
@settings(max_examples=5)
@given(st.integers(2, 9), st.booleans())
def test_members_are_balanced_and_do_not_depend_on_blocks(name, n_blocks, minority_is_positive):
    class_counts = []

    def count_and_fit(rows, number):
        class_counts.append(np.bincount(rows.positive).tolist())
        return FITTER.fit(rows, number)

    rows = make_rows(2000, share=0.05 if minority_is_positive else 0.95)
    whole = METHODS[name](make_rounds([rows], count_and_fit, minority_is_positive=minority_is_positive))
    parts = np.array_split(np.random.default_rng(n_blocks).permutation(2000), n_blocks)
    in_blocks = METHODS[name](make_rounds([rows[part] for part in parts], minority_is_positive=minority_is_positive))
    assert class_counts == [[100, 100]] * 4
    margins = whole.scorer()(rows.x)
    np.testing.assert_array_equal(in_blocks.scorer()(rows.x), margins)
    assert margins[rows.positive].mean() > 0 > margins[~rows.positive].mean()


def test_a_cascade_ends_with_as_many_hard_rows_as_the_minority_has():
    rows = make_rows(2000, share=0.05)
    rounds = make_rounds([rows])
    ensemble = train_cascade(rounds, n_stages=2)
    margins = Ensemble.mean(ensemble.members[:1]).scorer()(rows.x)
    is_left = np.isin(rows.keys, rounds.pool.blocks[0].keys)
    assert is_left.sum() == 200
    assert margins[is_left & ~rows.positive].min() >= margins[~is_left].max()


def test_boosting_gives_each_member_adaboosts_weight():
    rows = make_rows(2000, share=0.05)
    ensemble = METHODS["rusboost"](make_rounds([rows]))
    weight = np.ones(2000)
    for member, vote_weight in zip(ensemble.members, ensemble.weights, strict=True):
        wrong = (Ensemble.mean([member]).scorer()(rows.x) > 0) != rows.positive
        error = np.mean([np.average(wrong[part], weights=weight[part]) for part in (rows.positive, ~rows.positive)])
        assert vote_weight == pytest.approx(max(0, np.log((1 - error) / error)), abs=1e-6)
        weight *= np.exp(vote_weight * wrong)


def test_a_task_that_loads_a_method_does_not_load_pyspark_ml():
    modules = "balance_cascade, rusboost, self_paced"
    code = f"import sys; from imbal_spark.models import {modules}; print('pyspark.ml' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.strip() == "False", done.stderr
