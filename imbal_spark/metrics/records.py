"""Tables of figures as plain values for JSON."""

import math
from decimal import Decimal
from typing import Any

import pandas as pd


def to_records(figures: pd.DataFrame, index_key: str) -> list[dict[str, Any]]:
    """A dict for each row, which has the row's name under `index_key`."""
    records = []
    for name, row in zip(figures.index, figures.to_dict("records"), strict=True):
        records.append({key: plain_value(value) for key, value in {index_key: name, **row}.items()})
    return records


def plain_value(value: Any) -> Any:
    """NaN as None, and as text the other values that JSON cannot hold exactly."""
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return str(value) if isinstance(value, Decimal) else value
