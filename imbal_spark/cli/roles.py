"""How to read a CSV file's columns so that they match those that a model was trained on."""

from pyspark.sql import DataFrame

from imbal_spark._features.choice import kind_of
from imbal_spark._features.encoder import FeatureEncoder
from imbal_spark._io.csv.types import Role
from imbal_spark._spark.table import is_text

# The model itself reads a boolean from true, 1 or text alike, so such a column may keep the type that it seems to have.
_BY_LEVEL_TYPE: dict[str | None, Role] = {"text": "text", "number": "number", "boolean": "any"}


def roles_of_features(design: FeatureEncoder) -> dict[str, Role]:
    return {
        feature.name: "number" if feature.kind == "number" else _BY_LEVEL_TYPE.get(feature.level_type, "any")
        for feature in design.inputs
    }


def roles_like(df: DataFrame) -> dict[str, Role]:
    roles: dict[str, Role] = {}
    for field in df.schema.fields:
        if is_text(field.dataType):
            roles[field.name] = "text"
        else:
            roles[field.name] = "number" if kind_of(field.dataType) == "number" else "any"
    return roles
