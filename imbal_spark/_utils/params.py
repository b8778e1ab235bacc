"""Parameters, declared once.

A sampler, a classifier or a job's settings is a frozen dataclass whose fields are made by `param`. Validation, the
docstring, config files, `--help` and pyspark.ml's Params all derive from those declarations.
"""

import copy
import dataclasses
import math
import numbers
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from imbal_spark._utils.text import did_you_mean, quote, quote_all
from imbal_spark.errors import ParameterError

Label = bool | int | float | str
"""A class label, as Python holds it."""

JobValues = dict[str, Any]
"""The settings that a job was given, by name."""

P = TypeVar("P", bound="Params")


@dataclass(frozen=True)
class ParamType:
    """The values that a parameter takes."""

    expects: str
    """Completes the error "... must be"."""
    accepts: Callable[[Any], bool]
    convert: Callable[[Any], Any] = lambda value: value
    """Gives the form in which an accepted value is kept."""
    parse: Callable[[Any], Any] | None = lambda text: text
    """Reads a value from a command line or a config file, where every scalar is text. None if only Python gives it."""

    def check(self, name: str, value: Any) -> Any:
        """The converted value, or a `ParameterError` that names the parameter."""
        plain = _as_python(value)
        if not self.accepts(plain):
            raise ParameterError(f"{name} must be {self.expects}, not {value!r}.")
        return self.convert(plain)

    def read(self, name: str, text: Any) -> Any:
        """Parse and then check. Text that cannot be parsed gets the same error as any other wrong value."""
        try:
            value = self.parse(text) if self.parse else text
        except (ValueError, TypeError, KeyError):
            value = text
        return self.check(name, value)


def _as_python(value: Any) -> Any:
    """A NumPy scalar as Python's own, and anything else as it is."""
    return value.item() if getattr(value, "shape", None) == () else value


def is_integer(value: Any) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool)


def is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and not math.isnan(value)


def integer(minimum: int) -> ParamType:
    return ParamType(
        f"a whole number of at least {minimum}",
        lambda value: is_integer(value) and value >= minimum,
        convert=int,
        parse=int,
    )


def number(expects: str, is_in_range: Callable[[float], bool]) -> ParamType:
    return ParamType(expects, lambda value: is_number(value) and is_in_range(value), convert=float, parse=float)


def choice(*options: str) -> ParamType:
    return ParamType(f"one of {quote_all(options)}", lambda value: isinstance(value, str) and value in options)


def auto_or(param_type: ParamType) -> ParamType:
    """The same values, or "auto"."""
    return ParamType(
        f'"auto" or {param_type.expects}',
        lambda value: value == "auto" or param_type.accepts(value),
        convert=lambda value: value if value == "auto" else param_type.convert(value),
        parse=lambda text: text if text == "auto" else param_type.read("", text),
    )


def optional(param_type: ParamType) -> ParamType:
    """The same values, and None."""
    return ParamType(
        param_type.expects,
        lambda value: value is None or param_type.accepts(value),
        convert=lambda value: None if value is None else param_type.convert(value),
        parse=param_type.parse,
    )


def list_of(expects: str, item_type: ParamType) -> ParamType:
    """A list, kept as a tuple without repeats. One value stands for a list of one, and text is split at commas."""
    return ParamType(
        expects,
        lambda value: all(map(item_type.accepts, _as_list(value))),
        convert=lambda value: tuple(dict.fromkeys(_as_list(value))),
        parse=_split_at_commas,
    )


def _as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    if isinstance(value, Collection) and not isinstance(value, str | Mapping):
        return [_as_python(item) for item in value]
    return [value]


def _split_at_commas(text: Any) -> Any:
    if not isinstance(text, str):
        return text
    return [item.strip() for item in text.split(",") if item.strip()]


_TRUTH = {"true": True, "yes": True, "false": False, "no": False}

TEXT = ParamType("text", lambda value: isinstance(value, str) and value != "")
COLUMN = dataclasses.replace(TEXT, expects="a column name")
COLUMNS = list_of("a list of column names", COLUMN)
LABEL = ParamType("a class label", lambda value: isinstance(value, Label))
LABELS = list_of("a list of class labels", LABEL)
FLAG = ParamType("true or false", lambda value: isinstance(value, bool), parse=lambda text: _TRUTH[str(text).lower()])
SEED = integer(0)
NUMBER = number("a number", lambda value: True)
AMOUNT = number("a finite number of at least 0", lambda value: 0 <= value < math.inf)
POSITIVE = number("a finite number above 0", lambda value: 0 < value < math.inf)
RATE = number("a number from 0 to 1", lambda value: 0 <= value <= 1)
SHARE = number("a number above 0 and below 1", lambda value: 0 < value < 1)


def param(default: Any, param_type: ParamType, help: str, details: str = "") -> Any:
    """Declare a field of a `Params` class. A default of None makes the parameter optional.

    `help` is a phrase for `--help` and the docstring. `details` are whole sentences, for the docstring alone.
    """
    if default is None:
        param_type = optional(param_type)
    return dataclasses.field(default=default, metadata={"type": param_type, "help": help, "details": details})


@dataclass(frozen=True, kw_only=True)
class Params:
    """A set of parameters that is keyword-only, immutable, and checked at construction."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            checked = field.metadata["type"].check(field.name, getattr(self, field.name))
            object.__setattr__(self, field.name, checked)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters by name, as scikit-learn's estimators do.

        Parameters
        ----------
        deep : bool, default=True
            Also give the parameters of a nested estimator or sampler, under names such as `estimator__max_depth`.
            Several samplers in a list are numbered: `sampler__0__k_neighbors`.

        Returns
        -------
        dict
            The value of each parameter.

        Examples
        --------
        >>> im.SMOTE(k_neighbors=3).get_params()["k_neighbors"]
        3
        """
        own = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        if not deep:
            return own
        nested = {
            f"{prefix}__{name}": value
            for prefix, part in _nested_objects(own).items()
            for name, value in part.get_params(deep=True).items()
        }
        return own | nested

    def set_params(self: P, **params: Any) -> P:
        """Return a new object with these parameters changed. Unlike in scikit-learn, this object stays as it is.

        Parameters
        ----------
        **params
            New values, under the names that `get_params` gives.

        Returns
        -------
        object
            An object of the same class.

        Examples
        --------
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> classifier = im.EasyEnsembleClassifier(estimator=DecisionTreeClassifier())
        >>> classifier.set_params(estimator__max_depth=3).estimator
        DecisionTreeClassifier(max_depth=3)
        """
        values = self.get_params(deep=False)
        values |= {name: value for name, value in params.items() if name in values}
        changed = dataclasses.replace(self, **values)
        nested = {name: value for name, value in params.items() if name not in values}
        return _with_nested_params(changed, nested) if nested else changed

    def __sklearn_clone__(self: P) -> P:
        return self  # it is immutable, and holds no fitted state


def _nested_objects(values: Mapping[str, Any]) -> dict[str, Any]:
    """The estimators and samplers among parameter values, each by the prefix of its own parameters' names."""
    found = {}
    for name, value in values.items():
        items = value if isinstance(value, tuple) else (value,)
        for position, item in enumerate(items):
            if hasattr(item, "get_params"):
                found[name if len(items) == 1 else f"{name}__{position}"] = item
    return found


def _with_nested_params(params: P, nested: Mapping[str, Any]) -> P:
    values = params.get_params(deep=False)
    known = params.get_params(deep=True)
    unknown = [name for name in nested if name not in known]
    if unknown:
        owner, _, inner_name = unknown[0].partition("__")
        if inner_name and inner_name not in values and values.get(owner, "") in (None, ()):
            remedy = f"Set {owner} too."
        else:
            remedy = did_you_mean(unknown[0], list(known))
        raise ParameterError(f"{type(params).__name__} has no parameter {quote(unknown[0])}. {remedy}")

    for prefix, part in _nested_objects(values).items():
        own = {key.removeprefix(f"{prefix}__"): new for key, new in nested.items() if key.startswith(f"{prefix}__")}
        # scikit-learn's set_params changes its object in place.
        changed = copy.deepcopy(part).set_params(**own)
        name, _, position = prefix.partition("__")
        if position:
            values[name] = tuple(changed if at == int(position) else item for at, item in enumerate(values[name]))
        else:
            values[name] = changed
    return dataclasses.replace(params, **values)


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
class SeedParams(Params):
    """What the random choices depend on."""

    id_col: str | None = param(
        None,
        COLUMN,
        "the column that identifies a row; never a feature",
        "Random choices then depend on it alone, and not on the other columns.",
    )
    random_state: int = param(
        0, SEED, "the seed", "The same rows and seed give the same result, however the rows are partitioned or ordered."
    )


def from_settings(params_class: type[P], values: Mapping[str, Any]) -> P:
    """An object of the class, made from those of `values` that it declares."""
    names = [field.name for field in dataclasses.fields(params_class)]
    return params_class(**{name: values[name] for name in names if name in values})


def as_flag(name: str) -> str:
    """A parameter's name as the command line spells it."""
    return "--" + name.replace("_", "-")


def required(value: str | None, name: str) -> str:
    """The value of a setting that a job cannot do without."""
    if value is None:
        raise ParameterError(f"{as_flag(name)} is missing. Give it as a flag, or as {name} in the --config file.")
    return value
