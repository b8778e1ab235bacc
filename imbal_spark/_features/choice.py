"""Which columns are features, and of what kind."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pyspark.sql import functions as F
from pyspark.sql import types as T

from imbal_spark._features.code_names import is_code_name
from imbal_spark._spark.frames import aggregate_as_text
from imbal_spark._spark.table import Field, Table, is_text, is_vector, type_name
from imbal_spark._utils.params import COLUMN, COLUMNS, Params, param
from imbal_spark._utils.text import quote, quote_all
from imbal_spark.errors import DataError, ParameterError

log = logging.getLogger(__name__)

FeatureKind = Literal["number", "array", "vector", "category"]

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uid|udi|uuid|guid|key|index|idx|no|nr|number)$|^id[\W_]|^row[\W_]?(id|num|number)?$)"
    r"|[a-z](Id|ID|Key|No|Nr|Number)$|^(_c0|Unnamed: 0|#)$|[编序]号$"
)
_NUMBER = r"^[\s(\p{Sc}]*[-+]?\p{Sc}?(\d[\d,]*\.?\d*|\.\d+)([eE][-+]?\d+)?[\s)%\p{Sc}]*$"
_CODE = r"^\s*(0\d+|\d{19,})\s*$"
_OUTPUTS = ({"sample_weight"}, {"probability", "prediction"})
_NEAR_UNIQUE = 0.8
"""Distinct values are estimated, to about 3%."""
_FEW_VALUES = 20


@dataclass(frozen=True)
class Feature:
    field: Field
    kind: FeatureKind


@dataclass(frozen=True, kw_only=True)
class FeatureParams(Params):
    feature_cols: Sequence[str] = param((), COLUMNS, "the features; by default every usable column")
    exclude_cols: Sequence[str] = param((), COLUMNS, "columns that are no features")
    categorical_cols: Sequence[str] = param((), COLUMNS, "features that are codes, though they look like numbers")
    weight_col: str | None = param(None, COLUMN, "a column of row weights; never a feature")

    def check_feature_columns(self, table: Table) -> None:
        for parameter in ("feature_cols", "exclude_cols", "categorical_cols"):
            table.find_all(getattr(self, parameter), parameter)
        table.find_optional(self.weight_col, "weight_col")

    def choose_features(self, table: Table, reserved: Sequence[Field | None]) -> tuple[list[Feature], dict[str, str]]:
        """The named features, or else every usable column that is not `reserved`; and why others were skipped.

        Whole numbers that repeat, under a name that says id or code, are categories in either case. One Spark action
        if there are such names, or strings to infer features from.
        """
        taken = {field.ref for field in (*reserved, table.find_optional(self.weight_col, "weight_col")) if field}
        excluded = {field.ref for field in table.find_all(self.exclude_cols, "exclude_cols")}
        categorical = {field.ref for field in table.find_all(self.categorical_cols, "categorical_cols")}
        return _choose(table, self.feature_cols, taken, excluded, categorical)


def _choose(
    table: Table, feature_cols: Sequence[str], taken: set[str], excluded: set[str], categorical: set[str]
) -> tuple[list[Feature], dict[str, str]]:
    skipped: dict[str, str] = {}
    if feature_cols:
        fields = [field for field in table.find_all(feature_cols, "feature_cols") if field.ref not in excluded]
        for field in fields:
            if field.ref in taken:
                raise ParameterError(
                    f"{quote(field.name)} is the label, id, weight, group or a stratum, so it is no feature. "
                    "Take it out of feature_cols."
                )
        undecided = [field for field in fields if field.ref not in categorical and _may_be_code(field)]
        _, codes = _judge_by_values(table, undecided)
    else:
        fields = [field for field in table.fields if field.ref not in taken | excluded and not field.role]
        undecided = [field for field in fields if field.ref not in categorical]
        skipped = {field.ref: type_name(field.type) for field in undecided if kind_of(field.type) is None}
        skipped |= {field.ref: "named as this library's output" for field in _outputs(undecided)}
        undecided = [field for field in undecided if field.ref not in skipped]
        identifiers, codes = _judge_by_values(table, undecided)
        skipped |= dict.fromkeys(identifiers, "identifier")

    if codes:
        log.info("Categories, by their names: %s", quote_all(field.name for field in fields if field.ref in codes))
    categorical = categorical | codes
    features = [_feature(field, field.ref in categorical) for field in fields if field.ref not in skipped]
    reasons = ", ".join(f"{quote(field.name)} ({skipped[field.ref]})" for field in fields if field.ref in skipped)
    if not features:
        raise DataError(f"No column is usable as a feature{reasons and ': not ' + reasons}. Name some in feature_cols.")
    log.info("Features: %s%s", quote_all(feature.field.name for feature in features), reasons and f". Not {reasons}")
    return features, {field.name: skipped[field.ref] for field in fields if field.ref in skipped}


def kind_of(data_type: T.DataType) -> FeatureKind | None:
    if isinstance(data_type, T.NumericType):
        return "number"
    if is_text(data_type) or isinstance(data_type, T.BooleanType):
        return "category"
    if isinstance(data_type, T.ArrayType) and isinstance(data_type.elementType, T.NumericType):
        return "array"
    return "vector" if is_vector(data_type) else None


def _feature(field: Field, is_code: bool) -> Feature:
    kind = kind_of(field.type)
    if is_code and kind not in ("number", "category"):
        raise field.wrong_type("The categorical column", "a number, a boolean or a string")
    if kind is None:
        raise field.wrong_type("The feature", "a number, a boolean, a string, an array of numbers or an ML vector")
    return Feature(field, "category" if is_code else kind)


def _outputs(fields: Sequence[Field]) -> list[Field]:
    """Added columns that would give the label away, known by name, as CSV, JSON and pandas lose their metadata."""
    names = {field.name for field in fields}
    return [field for field in fields for together in _OUTPUTS if field.name in together and together <= names]


def _judge_by_values(table: Table, fields: Sequence[Field]) -> tuple[set[str], set[str]]:
    """The refs of the identifiers, and of the numbers that are codes. Refuses numbers held as strings.

    Identifiers are near-unique strings, and near-unique whole numbers named like ids. Codes are whole numbers that
    repeat, under a name that clearly says id or code. One Spark action, if any field may be either.
    """
    suspects = [field for field in fields if _may_be_identifier(field) or _may_be_code(field)]
    identifiers: set[str] = set()
    codes: set[str] = set()
    if not suspects:
        return identifiers, codes
    value = F.nullif(F.trim("col"), F.lit(""))
    # Patterns are slow, and nothing depends on them in a column that is named like an id.
    plain = F.col("pos").isin([place for place, field in enumerate(suspects) if not _is_named_like_id(field)])
    # pandas holds integers with gaps as doubles.
    fractional = F.col("pos").isin([place for place, field in enumerate(suspects) if _is_fractional(field)])
    measures = [F.count(value), F.approx_count_distinct("col", 0.03)]
    measures += [F.count_if(plain & F.col("col").rlike(form)) for form in (_NUMBER, _CODE)]
    measures.append(F.min(F.when(plain & ~value.rlike(_NUMBER), value)))
    measures.append(F.count_if(fractional & F.expr("nanvl(try_cast(col AS DOUBLE) % 1, 0D) != 0")))

    for field, summary in zip(suspects, aggregate_as_text(table.df, suspects, measures), strict=True):
        values, distinct, numbers, padded, odd, fractions = summary
        if values is None or fractions:
            continue
        if numbers > values / 2 and not padded:
            gap = f" If {quote(odd)} marks a gap, make it null: for a CSV input, with --input-options and nullValue."
            raise DataError(
                f"{quote(field.name)} is a string column, but {numbers:,} of its {values:,} values are numbers. Cast it "
                f"to a number, or list it in categorical_cols if they are codes, or in exclude_cols.{gap * bool(odd)}"
            )
        if distinct >= _NEAR_UNIQUE * values and (values >= _FEW_VALUES or _is_named_like_id(field)):
            identifiers.add(field.ref)
        elif _may_be_code(field):
            codes.add(field.ref)
    return identifiers, codes


def _may_be_identifier(field: Field) -> bool:
    return is_text(field.type) or (_is_whole(field) and _is_named_like_id(field))


def _may_be_code(field: Field) -> bool:
    return isinstance(field.type, T.NumericType) and is_code_name(field.name)


def _is_named_like_id(field: Field) -> bool:
    return bool(_ID_NAME.search(field.name)) or is_code_name(field.name)


def _is_fractional(field: Field) -> bool:
    return isinstance(field.type, T.NumericType) and not _is_whole(field)


def _is_whole(field: Field) -> bool:
    return isinstance(field.type, T.IntegralType) or (isinstance(field.type, T.DecimalType) and not field.type.scale)
