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

_MAX_STRAY_ROWS = 2
"""A class of so few rows is likelier a typing slip or a totals row than something to learn."""

_HARMLESS_LOSS = 20
"""Under-sampling that drops no more rows than this is at work on a toy table, where any class is tiny."""


def _is_strategy(value: Any) -> bool:
    if isinstance(value, Mapping):
        return all(is_integer(target) and target >= 0 for target in value.values())
    if isinstance(value, str):
        return value in _NAMES
    return callable(value) or (is_number(value) and 0 < value <= 1)


def _parse_strategy(text: Any) -> Strategy:
    if isinstance(text, Mapping):
        return {label: int(target) for label, target in text.items()}
    return text if text in _NAMES else float(text)


def _is_cleaning_strategy(value: Any) -> bool:
    if isinstance(value, str):
        return value in _NAMES
    return isinstance(value, list | tuple) and LABELS.accepts(value)


STRATEGY = ParamType(
    "the ratio minority / majority afterwards (above 0 and at most 1, so 0.5 is one minority row to two of the "
    f"majority), a dict of final row counts, or one of {quote_all(_NAMES)}",
    _is_strategy,
    convert=lambda value: dict(value) if isinstance(value, Mapping) else value,
    parse=_parse_strategy,
)
CLEANING_STRATEGY = ParamType(
    f"a list of classes or one of {quote_all(_NAMES)}, as cleaning has no target count",
    _is_cleaning_strategy,
    convert=lambda value: value if isinstance(value, str) else LABELS.convert(value),
)


def check_direction(strategy: Strategy, direction: Direction) -> None:
    """Refuse to grow only the largest class, or to shrink only the smallest."""
    wrong = "majority" if direction == "over" else "minority"
    right = "minority" if direction == "over" else "majority"
    if strategy == wrong:
        raise ParameterError(f'sampling_strategy="{wrong}" does not apply to {direction}-sampling. Use "{right}".')


def target_counts(counts: Counts, strategy: Strategy, direction: Direction) -> Counts:
    """The rows that each class has afterwards."""
    if callable(strategy):
        strategy = STRATEGY.check("The result of sampling_strategy", strategy(dict(counts)))
    if isinstance(strategy, Mapping):
        return counts | _targets_from_dict(counts, strategy, direction)
    if isinstance(strategy, str):
        target = max(counts.values()) if direction == "over" else min(counts.values())
        return counts | dict.fromkeys(resolve_strategy_name(counts, strategy, direction), target)
    return counts | _targets_from_ratio(counts, strategy, direction)


def limit_imbalance(counts: Counts, ratio: float) -> Counts:
    """The counts at which all smaller classes together then have at least this ratio to each class. None grows."""
    targets: Counts = {}
    for label, size in sorted(counts.items(), key=lambda item: item[1]):
        smaller_rows = sum(target for other, target in targets.items() if counts[other] < size)
        targets[label] = min(size, int(smaller_rows / as_fraction(ratio))) if smaller_rows else size
    return {label: targets[label] for label in counts}


def resolve_strategy_name(counts: Counts, name: str, direction: Direction) -> list[Label]:
    """The classes that a name such as "not minority" stands for."""
    if name == "auto":
        name = "not majority" if direction == "over" else "not minority"
    if name == "all":
        return list(counts)
    named = _smallest_class(counts) if name.endswith("minority") else _largest_class(counts)
    if name.startswith("not"):
        return [label for label in counts if label != named]
    return [named]


def check_stray_classes(counts: Counts, targets: Counts) -> None:
    """Refuse targets that shrink other classes to the size of a class of one or two rows."""
    strays = [label for label, size in counts.items() if size <= _MAX_STRAY_ROWS]
    before = sum(counts.values())
    after = sum(targets.values())
    if not strays or before - after <= _HARMLESS_LOSS:
        return
    smallest = _smallest_class(counts)
    raise DataError(
        f"Class {quote(smallest)} has only {pluralize(counts[smallest])}, and shrinking other classes to its size "
        f"would leave {after:,} of {pluralize(before)}. If it is a stray value, such as a totals row, drop it or pass "
        f"skip_classes=[{quote_all(strays)}]. If you mean it, give sampling_strategy as a dict of final row counts."
    )


def _smallest_class(counts: Counts) -> Label:
    return min(counts, key=counts.__getitem__)


def _largest_class(counts: Counts) -> Label:
    return max(counts, key=counts.__getitem__)


def _targets_from_dict(counts: Counts, strategy: Mapping[Any, int], direction: Direction) -> Counts:
    targets = {find_class(name, counts, "sampling_strategy"): int(target) for name, target in strategy.items()}
    for label, target in targets.items():
        size = counts[label]
        is_possible = target >= size if direction == "over" else target <= size
        if not is_possible:
            side = "more" if direction == "over" else "fewer"
            raise ParameterError(
                f"sampling_strategy asks for {pluralize(target)} of class {quote(label)}, which has {size:,}: "
                f"{direction}-sampling cannot do that. Ask for {size:,} or {side}."
            )
    return targets


def _targets_from_ratio(counts: Counts, ratio: float, direction: Direction) -> Counts:
    if len(counts) != 2:
        raise ParameterError(
            f"sampling_strategy={ratio} is a ratio, which needs two classes, but there are {len(counts):,}. "
            'Use a name such as "auto", or a dict of final row counts.'
        )
    n_minority, n_majority = sorted(counts.values())
    if ratio == n_minority / n_majority:
        return {}

    if direction == "over":
        label = _smallest_class(counts)
        target = int(n_majority * as_fraction(ratio))
    else:
        label = _largest_class(counts)
        target = int(n_minority / as_fraction(ratio))
    if not n_minority <= target <= n_majority:
        raise ParameterError(
            f"sampling_strategy={ratio} is below the present ratio of minority to majority rows, {n_minority:,} to "
            f"{n_majority:,} ({n_minority / n_majority:.4g}), and {direction}-sampling can only raise it. "
            "Use a ratio between that and 1."
        )
    return {label: target}
