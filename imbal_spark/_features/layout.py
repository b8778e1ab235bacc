"""Learning the layout of a model's feature matrix from the training rows. No label is read here."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from pyspark.sql import DataFrame

from imbal_spark._features.binding import BoundEncoder
from imbal_spark._features.choice import Feature
from imbal_spark._features.encoder import FeatureEncoder, ModelFeature
from imbal_spark._features.levels import count_levels, level_type_of
from imbal_spark._features.missing import MissingCounts, count_missing
from imbal_spark._features.sizes import find_largest_sizes, find_most_used_positions
from imbal_spark._features.spelling import LevelType
from imbal_spark._features.times import find_calendars
from imbal_spark._features.transfer import values_per_row
from imbal_spark._utils import limits
from imbal_spark._utils.text import quote
from imbal_spark.errors import DataError

log = logging.getLogger(__name__)

_MIN_SPARSE_SIZE = 256
"""A shorter vector takes little room as dense columns, on which most estimators are quicker."""

_MAX_SPARSE_SHARE = 0.25
"""A sparse matrix stores an index beside each value, and is slower to fit. Above this share it saves too little."""


def learn_layout(df: DataFrame, features: Sequence[Feature], *, measures_gaps: bool = True) -> FeatureEncoder:
    """The dense layout, whose large categories are yet to be counted. A time without a repeating part is left out.

    It runs one Spark action each if there are categories, times, or arrays and vectors, and one for each very long
    vector. With `measures_gaps`, one more finds the usual shares of missing values, which only a feed check needs.
    """
    none_missing = MissingCounts(rows=1, missing=[0] * len(features))
    counts = count_missing(df, features) if measures_gaps else none_missing
    sizes = find_largest_sizes(df, features)
    calendars = find_calendars(df, [feature.field for feature in features if feature.kind == "time"])
    categories = [feature for feature in features if feature.kind == "category"]
    level_types = [level_type_of(feature.field.type) for feature in categories]
    level_counts = iter(count_levels(df, categories, level_types, limits.LEAK_SEARCH_LEVELS))

    inputs = []
    for feature, missing_rows in zip(features, counts.missing, strict=True):
        field = feature.field
        size = sizes.get(field.ref, 1)
        learnt = ModelFeature(field.name, feature.kind, size, missing_share=missing_rows / counts.rows)
        if feature.kind == "category":
            learnt = _with_levels(learnt, level_type_of(field.type), next(level_counts), counts.rows - missing_rows)
        elif feature.kind == "time":
            calendar = calendars[field.ref]
            if not calendar.parts:
                continue
            learnt = replace(learnt, levels=calendar.parts, time_zone=calendar.time_zone)
        elif feature.kind == "vector" and size > limits.MAX_VECTOR_POSITIONS:
            learnt = replace(learnt, levels=find_most_used_positions(df, feature, limits.MAX_VECTOR_POSITIONS))
        inputs.append(learnt)

    encoder = FeatureEncoder(inputs)
    if encoder.width > limits.MAX_MODEL_COLUMNS or not (encoder.width or encoder.has_statistics):
        raise DataError(
            f"The features make {encoder.width:,} columns, but a model takes from 1 to "
            f"{limits.MAX_MODEL_COLUMNS:,}. Choose others with feature_cols."
        )
    return encoder


def _with_levels(
    feature: ModelFeature, level_type: LevelType, counts: Counter[str | None], filled_rows: int
) -> ModelFeature:
    """The category with its commonest levels, given the rows of each in descending order."""
    # This is a leave-one-out estimate: had a row been held out, its level would be known only if another row has it.
    known_rows = sum(rows for level, rows in counts.items() if level is not None and rows > 1)
    return replace(
        feature,
        levels=tuple(counts),
        level_type=level_type,
        unseen_share=1 - known_rows / max(1, filled_rows),
        has_statistics=len(counts) > limits.MAX_ONE_HOT_LEVELS,
    )


def keep_vectors_sparse(df: DataFrame, bound: BoundEncoder, members_take_sparse: Callable[[], bool]) -> FeatureEncoder:
    """The sparse form of a layout with long vectors, if the members take it. Two Spark actions then, as a rule."""
    encoder = bound.encoder
    vectors = [position for position, learnt in enumerate(encoder.inputs) if learnt.kind == "vector"]
    if not any(encoder.inputs[position].size >= _MIN_SPARSE_SIZE for position in vectors):
        return encoder
    capped = [position for position in vectors if len(encoder.inputs[position].levels) == limits.MAX_VECTOR_POSITIONS]
    if not members_take_sparse():
        for position in capped:
            log.warning(
                "Only the %d most used positions of %s are features. An estimator that takes sparse input, such as "
                "LogisticRegression or LGBMClassifier, gets them all",
                limits.MAX_VECTOR_POSITIONS,
                quote(encoder.inputs[position].name),
            )
        return encoder

    other_columns = encoder.width - sum(encoder.inputs[position].width for position in vectors)
    row_values = other_columns + values_per_row(df, [bound.features[position] for position in vectors])
    if not capped and row_values > _MAX_SPARSE_SHARE * encoder.width:
        return encoder
    inputs = list(encoder.inputs)
    for position in capped:
        positions = find_most_used_positions(df, bound.features[position], limits.MAX_SPARSE_POSITIONS)
        inputs[position] = replace(inputs[position], levels=positions)
    return replace(encoder, inputs=inputs, sparse_row_values=row_values)
