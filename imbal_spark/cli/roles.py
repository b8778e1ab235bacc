"""How to read a CSV file's columns so that their types match those that a model was, or will be, trained on."""

from pyspark.sql import DataFrame

from imbal_spark._features.choice import kind_of
from imbal_spark._io.csv.types import Role
from imbal_spark._spark.table import is_text
from imbal_spark.models.model import Model

_ROLE_BY_LEVEL_TYPE: dict[str | None, Role] = {"text": "text", "number": "number", "boolean": "any"}
"""For a category. A model reads a boolean from true, 1 or text alike, so that column may have any type."""


def roles_for(model: Model) -> dict[str, Role]:
    """Return the roles that read each feature and cost of a model as it was in training."""
    roles: dict[str, Role] = dict.fromkeys(model.decision.cost_cols, "number")
    for feature in model.encoder.inputs:
        if feature.kind == "number":
            roles[feature.name] = "number"
        else:
            roles[feature.name] = _ROLE_BY_LEVEL_TYPE.get(feature.level_type, "any")
    return roles


def roles_like(df: DataFrame) -> dict[str, Role]:
    """Return the roles that read each column as it is in `df`."""
    roles: dict[str, Role] = {}
    for field in df.schema.fields:
        if is_text(field.dataType):
            roles[field.name] = "text"
        elif kind_of(field.dataType) == "number":
            roles[field.name] = "number"
        else:
            roles[field.name] = "any"
    return roles
