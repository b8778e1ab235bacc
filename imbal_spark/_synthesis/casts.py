"""The SQL that turns a UDF's doubles and strings into values of each feature's own type.

It also makes what pandas cannot carry: a missing value of the right kind, and numbers with more digits than a double.
"""

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from imbal_spark._features.choice import Feature
from imbal_spark._features.transfer import FeatureProfile, element_type
from imbal_spark._spark.table import Field
from imbal_spark._synthesis.generator import STEP


def base_col(field: Field) -> str:
    """The name under which the base row's value of a column is joined to a new row."""
    return f"base_{field.ref}"


def neighbor_col(field: Field) -> str:
    """The same for the neighbour's value."""
    return f"neighbor_{field.ref}"


def output_fields(feature: Feature) -> list[T.StructField]:
    """The UDF's columns for a feature, in the order of `Outputs`."""
    ref = feature.field.ref
    doubles = T.ArrayType(T.DoubleType())
    if feature.kind == "vector":
        return [T.StructField(f"{ref}_indices", T.ArrayType(T.IntegerType())), T.StructField(ref, doubles)]
    types = {"number": T.DoubleType(), "array": doubles, "category": T.StringType()}
    return [T.StructField(ref, types[feature.kind])]


def cast_output(feature: Feature, profile: FeatureProfile) -> str | Column:
    """The UDF's value in the feature's type. If the feature has missing values, this needs `base_col`."""
    field = feature.field
    if feature.kind == "vector":
        return _build_vector(field, profile.size)

    def cast_scalar(value: str, base_value: str) -> str:
        cast = f"CAST({value} AS {element_type(feature).simpleString()})"
        if not profile.has_gaps:
            return cast
        # pandas merges null with NaN, so a missing value is taken from the base row itself.
        present = value if feature.kind == "category" else f"nanvl({value}, NULL)"
        return f"IF({present} IS NULL, {base_value}, {cast})"

    if feature.kind != "array":
        return cast_scalar(field.ref, base_col(field))
    if not profile.has_gaps and field.type == T.ArrayType(T.DoubleType()):
        return field.ref
    return _zip_elements(field, field.ref, base_col(field) if profile.has_gaps else field.ref, cast_scalar("a", "b"))


def interpolate_in_sql(feature: Feature) -> str:
    """For longs and decimals with more digits than a double has. Only the step from the base value is a double.

    This needs `STEP`, `base_col` and `neighbor_col`.
    """
    field = feature.field
    data_type = element_type(feature)
    type_name = data_type.simpleString()
    scale = getattr(data_type, "scale", 0)

    # `a` is the base value, and `b` the neighbour's.
    step = f"try_cast(round({STEP} * CAST(try_subtract(b, a) AS DOUBLE), {scale}) AS {type_name})"
    # Parents at opposite ends of the type's range overflow the step, but not their weighted mean.
    mean = f"try_cast(round((1 - {STEP}) * CAST(a AS DOUBLE) + {STEP} * CAST(b AS DOUBLE), {scale}) AS {type_name})"
    moved = f"coalesce(try_cast(try_add(a, {step}) AS {type_name}), {mean}, a)"
    between = f"IF(a IS NULL OR b IS NULL, a, greatest(least(a, b), least(greatest(a, b), {moved})))"

    base = base_col(field)
    neighbor = neighbor_col(field)
    if feature.kind == "number":
        return f"zip_with(array({base}), array({neighbor}), (a, b) -> {between})[0]"
    return _zip_elements(field, base, f"coalesce({neighbor}, {base})", between)


def declare_not_null(value: str, data_type: T.DataType) -> str:
    """Tell Spark that a value is never null, so that its column stays as strict as the input's."""
    return f"coalesce({value}, {_zero(data_type)})"


def _zero(data_type: T.DataType) -> str:
    if isinstance(data_type, T.ArrayType):
        return f"array({_zero(data_type.elementType)})"
    literal = f"{0:.{data_type.scale}f}BD" if isinstance(data_type, T.DecimalType) else "0"
    return f"CAST({literal} AS {data_type.simpleString()})"


def _zip_elements(field: Field, left: str, right: str, element: str) -> str:
    """An array of `element`, which is an expression of `a` from the array `left` and `b` from the array `right`."""
    assert isinstance(field.type, T.ArrayType)
    if not field.type.containsNull:
        element = declare_not_null(element, field.type.elementType)
    return f"zip_with({left}, {right}, (a, b) -> {element})"


def _build_vector(field: Field, size: int) -> Column:
    """JSON is the one way to build a vector in the JVM on every Spark, and it keeps each bit."""
    indices = f"{field.ref}_indices"
    values = f"transform({field.ref}, x -> coalesce(x, double('NaN')))"  # pandas turns a NaN in an array into null
    members = F.expr(
        f"named_struct('type', IF({indices} IS NULL, 1, 0), 'size', IF({indices} IS NULL, NULL, {size}), "
        f"'indices', {indices}, 'values', {values})"
    )
    text = F.to_json(F.struct(F.when(field.col.isNotNull(), members).alias("vector")))
    return F.from_json(text, T.StructType([T.StructField("vector", field.type)]))["vector"]
