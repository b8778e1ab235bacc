"""Which columns are features, and of what kind: those that the user names, or else every column that is usable."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

from pyspark.sql import types as T

from imbal_spark._features.columns import FeatureKind
from imbal_spark._features.identifiers import find_identifiers_and_codes, find_whole_numbers, may_be_code
from imbal_spark._features.times import is_time
from imbal_spark._spark.table import Field, Table, is_text, is_vector, type_name
from imbal_spark._utils.params import COLUMN, COLUMNS, Params, param
from imbal_spark._utils.text import quote, quote_all
from imbal_spark.errors import DataError, ParameterError

log = logging.getLogger(__name__)

_OUTPUT_COLUMN_SETS = ({"sample_weight"}, {"probability", "prediction"})
"""Columns that this library adds together, and that would give the label away. Their metadata marks them, but CSV,
JSON and pandas lose it, so a table that has a whole set is taken to have them from us."""


@dataclass(frozen=True)
class Feature:
    """A column that is used as a feature."""

    field: Field
    kind: FeatureKind
    time_zone: str = "UTC"
    """The clock on which a time is read."""
    n_coordinates: int = 1
    """The numbers that a neighbour search holds for each value of a category."""


class ChosenFeatures(NamedTuple):
    features: list[Feature]
    skipped: dict[str, str]
    """For each column that was left out without the user's asking, its name and the reason."""


@dataclass(frozen=True, kw_only=True)
class FeatureParams(Params):
    """The parameters of everything that looks at features."""

    _allows_numbers_as_text: ClassVar[bool] = False
    """Whether a string column that mostly holds numbers is a category like any other, and not an error."""

    feature_cols: Sequence[str] = param(
        (),
        COLUMNS,
        "the features; by default every usable column",
        "Numbers, booleans, strings, arrays of numbers and ML vectors are usable, and for a classifier or a pilot "
        "dates and timestamps too. The default leaves out identifiers, "
        "which are nearly unique strings and nearly unique integers with a name like `order_id`, and the columns that "
        "this library has added. The label, the id, the weight, the group and the strata are never features.",
    )
    exclude_cols: Sequence[str] = param(
        (),
        COLUMNS,
        "columns that are not features",
        "They are left out even if `feature_cols` names them. List here whatever is known only after the label is.",
    )
    categorical_cols: Sequence[str] = param(
        (),
        COLUMNS,
        "features that are categories, though they look like numbers",
        "Strings and booleans are categories anyway, and so are whole numbers that repeat under a name that clearly "
        "says id or code, such as `zip_code`. A string column that mostly holds numbers is refused unless it is listed "
        "here.",
    )
    weight_col: str | None = param(
        None,
        COLUMN,
        "a column of row weights; never a feature",
        "A classifier weights its training rows by it. A sampler only keeps it out of the features.",
    )

    def check_feature_columns(self, table: Table) -> None:
        """Raise if one of these parameters names a column that the table does not have."""
        table.find_all(self.feature_cols, "feature_cols")
        table.find_all(self.exclude_cols, "exclude_cols")
        table.find_all(self.categorical_cols, "categorical_cols")
        table.find_optional(self.weight_col, "weight_col")

    def choose_features(
        self, table: Table, reserved: Sequence[Field | None], *, with_times: bool = False, time: Field | None = None
    ) -> ChosenFeatures:
        """The features among the table's columns. Those in `reserved`, such as the label, have another purpose.

        Dates and timestamps are usable only `with_times`. The column `time` orders the rows: as text it is read as a
        time, and as a number it is a feature only if `feature_cols` names it.

        It runs one Spark action if a column may be an identifier or a code, and none otherwise.
        """
        weight = table.find_optional(self.weight_col, "weight_col")
        reserved_refs = {field.ref for field in (*reserved, weight) if field}
        excluded = {field.ref for field in table.find_all(self.exclude_cols, "exclude_cols")}
        categorical = {field.ref for field in table.find_all(self.categorical_cols, "categorical_cols")}
        given_kinds: dict[str, FeatureKind] = {}
        if with_times:
            given_kinds = {field.ref: "time" for field in table.fields if is_time(field.type)}
        if time and is_text(time.type):
            given_kinds[time.ref] = "time"
        given_kinds |= dict.fromkeys(categorical, "category")

        if self.feature_cols:
            named = [field for field in table.find_all(self.feature_cols, "feature_cols") if field.ref not in excluded]
            _check_not_reserved(named, reserved_refs)
            return _choose_named(table, named, given_kinds)
        unavailable = reserved_refs | excluded
        if time and given_kinds.get(time.ref) != "time":
            unavailable.add(time.ref)
        available = [field for field in table.fields if field.ref not in unavailable and not field.role]
        return _choose_usable(table, available, given_kinds, allows_numbers_as_text=self._allows_numbers_as_text)


def kind_of(data_type: T.DataType) -> FeatureKind | None:
    """The kind of feature that a column of this type is by default, or None if it cannot be one."""
    if isinstance(data_type, T.NumericType):
        return "number"
    if is_text(data_type) or isinstance(data_type, T.BooleanType):
        return "category"
    if isinstance(data_type, T.ArrayType) and isinstance(data_type.elementType, T.NumericType):
        return "array"
    if is_vector(data_type):
        return "vector"
    return None


def whole_numbers_as_categories(table: Table, features: Sequence[Feature]) -> list[Feature]:
    """The features, with each number that never has a fraction as a category. At most one Spark action."""
    numbers = [feature.field for feature in features if feature.kind == "number"]
    whole = find_whole_numbers(table, numbers)
    if measurements := [field.name for field in numbers if field.ref not in whole]:
        log.info("Measurements, as they hold fractions: %s", quote_all(measurements))
    return [replace(feature, kind="category") if feature.field.ref in whole else feature for feature in features]


def _check_not_reserved(fields: Sequence[Field], reserved: set[str]) -> None:
    clashing = [field for field in fields if field.ref in reserved]
    if clashing:
        raise ParameterError(
            f"{quote(clashing[0].name)} is the label, id, weight, group or a stratum, so it is no feature. "
            "Take it out of feature_cols."
        )


def _choose_named(table: Table, fields: Sequence[Field], given_kinds: Mapping[str, FeatureKind]) -> ChosenFeatures:
    """All of `fields`. Their values only decide which numbers are codes."""
    undecided = [field for field in fields if field.ref not in given_kinds and may_be_code(field)]
    codes = find_identifiers_and_codes(table, undecided).codes
    return _make_features(fields, given_kinds=given_kinds, codes=codes, skip_reasons={})


def _choose_usable(
    table: Table, fields: Sequence[Field], given_kinds: Mapping[str, FeatureKind], *, allows_numbers_as_text: bool
) -> ChosenFeatures:
    """Those of `fields` that have a usable type, and are neither identifiers nor this library's output."""
    undecided = [field for field in fields if field.ref not in given_kinds]
    skip_reasons = {field.ref: type_name(field.type) for field in undecided if kind_of(field.type) is None}
    skip_reasons |= {field.ref: "named as this library's output" for field in _find_output_columns(undecided)}
    usable = [field for field in undecided if field.ref not in skip_reasons]
    found = find_identifiers_and_codes(table, usable, allows_numbers_as_text=allows_numbers_as_text)
    skip_reasons |= dict.fromkeys(found.identifiers, "identifier")
    return _make_features(fields, given_kinds=given_kinds, codes=found.codes, skip_reasons=skip_reasons)


def _find_output_columns(fields: Sequence[Field]) -> list[Field]:
    names = {field.name for field in fields}
    output_names: set[str] = set()
    for column_set in _OUTPUT_COLUMN_SETS:
        if column_set <= names:
            output_names |= column_set
    return [field for field in fields if field.name in output_names]


def _make_features(
    fields: Sequence[Field], *, given_kinds: Mapping[str, FeatureKind], codes: set[str], skip_reasons: Mapping[str, str]
) -> ChosenFeatures:
    """Give each field that is not skipped its kind, and log the choice. The keyword arguments hold `Field.ref`s."""
    if codes:
        log.info("Categories, by their names: %s", quote_all(field.name for field in fields if field.ref in codes))
    kinds: dict[str, FeatureKind] = {**given_kinds, **dict.fromkeys(codes, "category")}
    kept = [field for field in fields if field.ref not in skip_reasons]
    features = [_make_feature(field, kinds.get(field.ref)) for field in kept]

    skipped = [field for field in fields if field.ref in skip_reasons]
    skipped_text = ", ".join(f"{quote(field.name)} ({skip_reasons[field.ref]})" for field in skipped)
    if not features:
        explanation = f": not {skipped_text}" if skipped else ""
        raise DataError(f"No column is usable as a feature{explanation}. Name some in feature_cols.")
    left_out = f". Not {skipped_text}" if skipped else ""
    log.info("Features: %s%s", quote_all(field.name for field in kept), left_out)
    return ChosenFeatures(features, {field.name: skip_reasons[field.ref] for field in skipped})


def _make_feature(field: Field, given_kind: FeatureKind | None) -> Feature:
    if given_kind == "time":
        return Feature(field, "time")
    kind = kind_of(field.type)
    if given_kind == "category":
        if kind not in ("number", "category"):
            raise field.wrong_type("The categorical column", "a number, a boolean or a string")
        return Feature(field, "category")
    if kind is None:
        raise field.wrong_type("The feature", "a number, a boolean, a string, an array of numbers or an ML vector")
    return Feature(field, kind)
