"""Target counts: imbalanced-learn's `sampling_strategy` rules, in exact arithmetic.

Array code: no Spark.
"""

from collections.abc import Callable, Mapping
from typing import Any, Literal

from imbal_spark._labels.classes import Counts, find_class
from imbal_spark._selection.quotas import as_fraction
from imbal_spark._utils.params import LABELS, Label, ParamType, is_integer, is_number
from imbal_spark._utils.text import pluralize, quote, quote_all
from imbal_spark.errors import DataError, ParameterError

Direction = Literal["over", "under"]
Strategy = str | float | Mapping[Any, int] | Callable[[Counts], Mapping[Any, int]]

_NAMES = ("auto", "minority", "majority", "not minority", "not majority", "all")

_STRAY_ROWS = 2
"""A class of at most so many rows is likelier a typing slip or a totals row than something to learn."""
_SMALL_LOSS = 20
"""Under-sampling that drops no more rows than this is at work on a toy table, where any class is tiny."""


def _is_strategy(value: Any) -> bool:
    if isinstance(value, Mapping):
        return all(is_integer(rows) and rows >= 0 for rows in value.values())
    if isinstance(value, str):
        return value in _NAMES
    return callable(value) or (is_number(value) and 0 < value <= 1)


def _parse_strategy(text: Any) -> Strategy:
    if isinstance(text, Mapping):
        return {label: int(rows) for label, rows in text.items()}
    return text if text in _NAMES else float(text)


STRATEGY = ParamType(
    "the ratio minority / majority afterwards (above 0 and at most 1, so 0.5 is one minority row to two of the "
    f"majority), a dict of final row counts, or one of {quote_all(_NAMES)}",
    _is_strategy,
    lambda value: dict(value) if isinstance(value, Mapping) else value,
    _parse_strategy,
)


CLEANING = ParamType(
    f"a list of classes or one of {quote_all(_NAMES)}, as cleaning has no target count",
    lambda value: (
        value in _NAMES if isinstance(value, str) else isinstance(value, list | tuple) and LABELS.accepts(value)
    ),
    lambda value: value if isinstance(value, str) else LABELS.convert(value),
)


def check_direction(strategy: Strategy, direction: Direction) -> None:
    wrong, right = ("majority", "minority") if direction == "over" else ("minority", "majority")
    if strategy == wrong:
        raise ParameterError(f'sampling_strategy="{wrong}" does not apply to {direction}-sampling. Use "{right}".')


def target_counts(counts: Counts, strategy: Strategy, direction: Direction) -> Counts:
    """The rows that each class has afterwards."""
    if callable(strategy):
        strategy = STRATEGY.check("The result of sampling_strategy", strategy(dict(counts)))
    if isinstance(strategy, Mapping):
        return counts | _from_dict(counts, strategy, direction)
    if not isinstance(strategy, str):
        minority, majority = min(counts, key=counts.__getitem__), max(counts, key=counts.__getitem__)
        return counts | _from_ratio(counts, strategy, direction, minority, majority)
    level = max(counts.values()) if direction == "over" else min(counts.values())
    return counts | dict.fromkeys(classes_named(counts, strategy, direction), level)


def check_stray_classes(counts: Counts, targets: Counts) -> None:
    """Refuse targets that shrink other classes to the size of a class of one or two rows."""
    strays = [label for label, rows in counts.items() if rows <= _STRAY_ROWS]
    before = sum(counts.values())
    after = sum(targets.values())
    if not strays or before - after <= _SMALL_LOSS:
        return
    smallest = min(counts, key=counts.__getitem__)
    raise DataError(
        f"Class {quote(smallest)} has only {pluralize(counts[smallest])}, and shrinking other classes to its size would "
        f"leave {after:,} of {pluralize(before)}. If it is a stray value, such as a totals row, drop it or pass "
        f"skip_classes=[{quote_all(strays)}]. If you mean it, give sampling_strategy as a dict of final row counts."
    )


def classes_named(counts: Counts, name: str, direction: Direction) -> list[Label]:
    if name == "auto":
        name = "not majority" if direction == "over" else "not minority"
    named = (min if name.endswith("minority") else max)(counts, key=counts.__getitem__)
    return [label for label in counts if name == "all" or (label == named) != name.startswith("not")]


def _from_dict(counts: Counts, strategy: Mapping[Any, int], direction: Direction) -> Counts:
    targets = {find_class(label, counts, "sampling_strategy"): int(rows) for label, rows in strategy.items()}
    for label, rows in targets.items():
        if rows < counts[label] if direction == "over" else rows > counts[label]:
            raise ParameterError(
                f"sampling_strategy asks for {pluralize(rows)} of class {quote(label)}, which has {counts[label]:,}: "
                f"{direction}-sampling cannot do that. Ask for {counts[label]:,} or "
                f"{'more' if direction == 'over' else 'fewer'}."
            )
    return targets


def _from_ratio(counts: Counts, ratio: float, direction: Direction, minority: Label, majority: Label) -> Counts:
    if len(counts) != 2:
        raise ParameterError(
            f"sampling_strategy={ratio} is a ratio, which needs two classes, but there are {len(counts):,}. "
            'Use a name such as "auto", or a dict of final row counts.'
        )
    few, many = counts[minority], counts[majority]
    if ratio == few / many:
        return {}
    exact = as_fraction(ratio)
    label, rows = (minority, int(many * exact)) if direction == "over" else (majority, int(few / exact))
    if rows < few or rows > many:
        raise ParameterError(
            f"sampling_strategy={ratio} is below the present ratio of minority to majority rows, {few:,} to {many:,} "
            f"({few / many:.4g}), and {direction}-sampling can only raise it. Use a ratio between that and 1."
        )
    return {label: rows}
