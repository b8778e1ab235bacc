"""Parameters, declared once. Validation, config files and `--help` all derive from these declarations."""

import dataclasses
import math
import numbers
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from imbal_spark._text import listing
from imbal_spark.errors import ParameterError

Label = bool | int | float | str
P = TypeVar("P", bound="Params")


@dataclass(frozen=True)
class Kind:
    """What a parameter takes.

    `accepts` tests a Python value and `convert` gives the form that is kept. `parse` reads what a command line or
    config file holds, where every scalar is text; it is None for what only Python can give.
    """

    expects: str
    accepts: Callable[[Any], bool]
    convert: Callable[[Any], Any] = lambda value: value
    parse: Callable[[Any], Any] | None = lambda text: text

    def check(self, name: str, value: Any) -> Any:
        plain = _as_python(value)
        if not self.accepts(plain):
            raise ParameterError(f"{name} must be {self.expects}, not {value!r}.")
        return self.convert(plain)

    def read(self, name: str, text: Any) -> Any:
        try:
            value = self.parse(text) if self.parse else text
        except (ValueError, TypeError, KeyError):
            value = text
        return self.check(name, value)


def _as_python(value: Any) -> Any:
    """NumPy scalars as Python's own."""
    return value.item() if getattr(value, "shape", None) == () else value


def is_whole(value: Any) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool)


def is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and not math.isnan(value)


def whole(least: int) -> Kind:
    return Kind(f"a whole number of at least {least}", lambda value: is_whole(value) and value >= least, int, int)


def number(expects: str, within: Callable[[float], bool]) -> Kind:
    return Kind(expects, lambda value: is_number(value) and within(value), float, float)


def choice(*options: str) -> Kind:
    return Kind(f"one of {listing(options)}", lambda value: isinstance(value, str) and value in options)


def optional(kind: Kind) -> Kind:
    return Kind(
        kind.expects,
        lambda value: value is None or kind.accepts(value),
        lambda value: None if value is None else kind.convert(value),
        kind.parse,
    )


def several(expects: str, kind: Kind) -> Kind:
    """A list, kept as a tuple. One value stands for a list of one, and text is split at commas."""

    def items(value: Any) -> list[Any]:
        is_list = isinstance(value, Collection) and not isinstance(value, str | Mapping)
        return [_as_python(item) for item in value] if is_list else [] if value is None else [value]

    return Kind(
        expects,
        lambda value: all(map(kind.accepts, items(value))),
        lambda value: tuple(dict.fromkeys(items(value))),
        lambda text: [item.strip() for item in text.split(",") if item.strip()] if isinstance(text, str) else text,
    )


_TRUTH = {"true": True, "yes": True, "false": False, "no": False}

TEXT = Kind("text", lambda value: isinstance(value, str) and value != "")
COLUMN = dataclasses.replace(TEXT, expects="a column name")
COLUMNS = several("a list of column names", COLUMN)
LABEL = Kind("a class label", lambda value: isinstance(value, Label))
LABELS = several("a list of class labels", LABEL)
FLAG = Kind("true or false", lambda value: isinstance(value, bool), parse=lambda text: _TRUTH[str(text).lower()])
SEED = whole(0)
NUMBER = number("a number", lambda value: True)
AMOUNT = number("a finite number of at least 0", lambda value: 0 <= value < math.inf)
POSITIVE = number("a finite number above 0", lambda value: 0 < value < math.inf)
RATE = number("a number from 0 to 1", lambda value: 0 <= value <= 1)
SHARE = number("a number above 0 and below 1", lambda value: 0 < value < 1)


def param(default: Any, kind: Kind, help: str) -> Any:
    """Declare a field of a `Params` class. A default of None makes the parameter optional."""
    kind = optional(kind) if default is None else kind
    return dataclasses.field(default=default, metadata={"kind": kind, "help": help})


@dataclass(frozen=True, kw_only=True)
class Params:
    """Keyword-only, immutable, and checked at construction."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            object.__setattr__(self, field.name, field.metadata["kind"].check(field.name, getattr(self, field.name)))


@dataclass(frozen=True, kw_only=True)
class LabelParams(Params):
    label_col: str = param("label", COLUMN, "the class column; null, NaN and blank mean no label")


@dataclass(frozen=True, kw_only=True)
class PositiveParams(LabelParams):
    pos_label: Label | None = param(None, LABEL, "the positive class; by default 1, true, or else the rarer")


@dataclass(frozen=True, kw_only=True)
class AmountParams(Params):
    amount_col: str | None = param(None, COLUMN, "what each positive row is worth, and so costs if it is missed")


@dataclass(frozen=True, kw_only=True)
class DrawParams(Params):
    id_col: str | None = param(None, COLUMN, "the column that identifies a row; never a feature")
    random_state: int = param(0, SEED, "the seed")


def build(params: type[P], values: Mapping[str, Any]) -> P:
    """From those of `values` that the class declares."""
    return params(**{field.name: values[field.name] for field in dataclasses.fields(params) if field.name in values})
