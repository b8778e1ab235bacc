import numpy as np
import pandas as pd
import pytest

import imbal_spark as im
from imbal_spark._features.layout import learn_layout
from imbal_spark._utils import limits
from imbal_spark.workflows import leaks


@pytest.mark.later_cases_slow
@pytest.mark.parametrize(("sample_rows", "label_of_cases"), [(10_000, 1), (100, 0)])
def test_columns_that_tell_the_label_alone_are_named_and_a_strong_one_is_not(
    stored, monkeypatch, sample_rows, label_of_cases
):
    monkeypatch.setattr(limits, "LEAK_SAMPLE_ROWS", sample_rows)
    random = np.random.default_rng(0)
    is_case = np.arange(8000) % 20 == 0
    noise = random.normal(size=8000)
    table = pd.DataFrame(
        {
            "strong": noise + 3.9 * is_case,
            "reason": np.where(is_case, random.zipf(1.5, 8000).astype(str).astype(object) + " stolen", None),
            "refund": np.where(is_case, noise, np.nan),
            "status": np.where(is_case, 4, random.choice([1, 2, 7], 8000)),
            "flag": is_case ^ (np.arange(8000) == 7001),
            "inside": np.column_stack([noise, noise + 99 * is_case]).tolist(),
            "meant": is_case,
            "label": np.where(is_case, label_of_cases, 1 - label_of_cases),
        }
    )
    rows = im.ResampledClassifier().check(stored(table[:4000]))
    found = leaks.find_leaks(rows, learn_layout(rows.usable.df, rows.features), stored(table[4000:]), ["meant"])
    assert found == pytest.approx({"reason": 1, "refund": 1, "status": 1, "inside": 1, "flag": 200 / 201})
