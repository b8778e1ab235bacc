"""Which groups a report lists."""

import re

import numpy as np
import pandas as pd

from imbal_spark.metrics.breakdown import Breakdown
from imbal_spark.report.breakdown import breakdown_sections


def test_of_many_groups_the_largest_and_the_worst_are_listed():
    number = np.arange(100)
    figures = {"rows": 1000 + number, "positives": number, "roc_auc": 0.5 + number / 200}
    groups = pd.DataFrame(figures, index=pd.Index([f"shop {each}" for each in number], name="<b>"))
    page = "".join(breakdown_sections(Breakdown(None, groups)))
    assert list(map(int, re.findall(r"shop (\d+)", page))) == [*range(99, 87, -1), *range(10, 15)]
    assert "By &lt;b&gt;" in page
