"""Hard-negative sampling: keep the rows of a large class that look like another class, and weigh the rest up."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from imbal_spark._features.binding import BoundEncoder, bind
from imbal_spark._features.choice import Feature, FeatureParams
from imbal_spark._features.encoder import BLOCK, FeatureEncoder, ModelFeature
from imbal_spark._features.layout import keep_vectors_sparse, learn_layout
from imbal_spark._features.level_counting import add_statistics
from imbal_spark._features.statistics import N_FOLD_BLOCKS
from imbal_spark._labels.classes import Counts
from imbal_spark._labels.mark import Change
from imbal_spark._labels.weights import factor_by_class, numeric_column
from imbal_spark._learning.member import ESTIMATOR, MemberFitter
from imbal_spark._learning.pilot import ClassPilot, add_size_column, fit_pilots, pilot_fitter
from imbal_spark._learning.tasks import RowDecoder
from imbal_spark._learning.training import class_index_of
from imbal_spark._neighbors.loaded import GroupedRows
from imbal_spark._selection.priority import INCLUSION, SIZE, keep_by_priority
from imbal_spark._selection.selection import KEY
from imbal_spark._spark.frames import project, repartition_if_small
from imbal_spark._spark.table import Field, Table
from imbal_spark._utils.arrays import Floats
from imbal_spark._utils.params import COLUMN, is_number, param
from imbal_spark._utils.public_api import public_api
from imbal_spark.errors import ParameterError
from imbal_spark.metrics.scores import POS_LABEL, positive_class
from imbal_spark.samplers.base import Sampler
from imbal_spark.samplers.request import SamplingPlan, SamplingRequest
from imbal_spark.samplers.targets import STRATEGY, Strategy, check_stray_classes, limit_imbalance
from imbal_spark.samplers.weights import WeightParams

DEFAULT_RATIO = 0.1
"""With ten hard rows for each minority row, boosting comes close to what it learns from all rows."""

_SPARE_SHARE = 0.5
"""The pass keeps this many more candidates than are wanted. Their number is only estimated, from a sample."""

_SPARE_ROWS = 50
"""And these, for the chance variation of a small draw."""


@public_api()
@dataclass(frozen=True, kw_only=True)
class HardNegativeSampler(WeightParams, FeatureParams, Sampler):
    """Keep a few rows of the majority, mostly those that look like the minority, with weights that stand for the rest.

    A small pilot model scores the majority. A row is kept with a probability that grows with its score, and a tenth of
    the draw is spread evenly. Each kept row weighs one over that probability, and a row of a class that is left whole
    weighs 1. So an estimator that takes the weights learns about what it would from all rows, on the real base rate.
    Without the weights it would learn something false. An unlabelled row's weight is null.

    Notes
    -----
    Every majority row passes through Python once to be scored, and the likely ones stay cached while the result is in
    use. Where Spark cannot cache, they are scored twice more, and each time the result is read. Before that, one Spark
    action finds repeated rows and one fits the pilot, in a task. Categories take up to three more.

    References
    ----------
    Fithian and Hastie (2014), "Local case-control sampling". Wang, Zhang and Wang (2021), "Nonuniform negative sampling
    and log odds correction with rare events data". Duffield, Lund and Thorup (2007), "Priority sampling for estimation
    of arbitrary subset sums".

    Examples
    --------
    >>> small = im.HardNegativeSampler(sampling_strategy=0.5, id_col="id").fit_resample(df)
    >>> im.class_counts(small).counts
    {0: 200, 1: 100}
    >>> small.columns[-1]
    'sample_weight'
    """

    direction = "under"

    sampling_strategy: Strategy = param(
        DEFAULT_RATIO,
        STRATEGY,
        "a name, the ratio minority / majority afterwards, or final counts as {class: rows}",
        "A table whose ratio is already higher is left whole. With more than two classes, the ratio is that of all "
        "smaller classes together to each class. Names, dicts and functions are as for `RandomUnderSampler`.",
    )
    estimator: Any = param(
        None,
        ESTIMATOR,
        "the pilot: a scikit-learn classifier",
        "It scores every majority row, so it should be small. The default is histogram boosting with 30 trees.",
    )
    score_col: str | None = param(
        None,
        COLUMN,
        "scores of an earlier model, instead of a pilot",
        "They are numbers of any scale, higher for the positive class: 1, true, or else the rarer one. A row without "
        "a score is drawn at the mean rate.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.estimator is not None and self.score_col is not None:
            raise ParameterError("estimator and score_col both say which rows are hard. Give one of them.")

    @property
    def added_weight_col(self) -> str:
        return self.output_col

    def _check_columns(self, table: Table) -> None:
        self.check_feature_columns(table)
        self._check_weight_columns(table)
        numeric_column(table, self.score_col, "score_col")

    def _choose_targets(self, counts: Counts) -> Counts:
        strategy: Any = self.sampling_strategy
        if is_number(strategy):
            considered = self._without_skipped(counts)
            targets = limit_imbalance(considered, strategy)
            check_stray_classes(considered, targets)
            return counts | targets
        return super()._choose_targets(counts)

    def _describe_change(self, request: SamplingRequest, plan: SamplingPlan) -> Change | None:
        return "weighted" if request.changing_classes else None

    def _plan(self, request: SamplingRequest) -> SamplingPlan:
        return replace(super()._plan(request), is_weighted=True)

    def _resample(self, request: SamplingRequest) -> DataFrame:
        table = request.table
        label = request.groups.label
        one_if_labelled = factor_by_class(dict.fromkeys(request.groups.classes, 1.0), label)
        rows = request.rows_outside(request.changing_classes).withColumn(INCLUSION, one_if_labelled)
        if any(request.targets[name] for name in request.changing_classes):
            # The drawn rows come first, because only the left side of a union keeps its cache alive.
            rows = self._draw_hard_rows(request).selectExpr(*table.refs, INCLUSION).union(rows)
        return self._restore_with_weights(table, rows, 1 / F.col(INCLUSION))

    def _draw_hard_rows(self, request: SamplingRequest) -> DataFrame:
        groups = request.groups
        cut_classes = [name for name in request.changing_classes if request.targets[name]]
        shares = {groups.classes.index(name): request.targets[name] / groups.counts[name] for name in cut_classes}
        keyed = request.select_labelled().selection.with_keys_shuffling_repeats_only()
        class_index = class_index_of(groups.label, groups.classes)
        # Target statistics need folds. The pilot's quality alone rests on them, so the keys will do.
        block = F.pmod(F.xxhash64(KEY), F.lit(N_FOLD_BLOCKS))

        if self.score_col:
            score = request.table.find(self.score_col, "score_col")
            fitter = None
            encoder = BoundEncoder(FeatureEncoder([ModelFeature(score.name, "number")]), [Feature(score, "number")])
            features: list[str | Column] = [_hardness_of_score(score, request, class_index).alias(score.ref)]
        else:
            fitter = pilot_fitter(self.estimator, self.random_state)
            encoder = self._learn_encoder(request, keyed, fitter, class_index, block)
            features = encoder.columns()
        decoder = RowDecoder(encoder, majority_index=0, infinity_is_missing=True)
        columns = [*features, KEY, class_index.alias("class_index"), block.alias(BLOCK), "1D AS weight", "0 AS fold"]
        pilots = fit_pilots(project(keyed, *columns), decoder, list(groups.counts.values()), shares, fitter)

        cut = request.select_classes(cut_classes)
        cut_rows = repartition_if_small(keyed.where(groups.in_classes(cut_classes)), groups.rows)
        sized = add_size_column(cut_rows, SIZE, columns, decoder, pilots)
        return keep_by_priority(sized, cut.selection, cut.targets, _first_bounds(cut, pilots, bool(self.strata)))

    def _learn_encoder(
        self, request: SamplingRequest, keyed: DataFrame, fitter: MemberFitter, class_index: Column, block: Column
    ) -> BoundEncoder:
        groups = request.groups
        table = request.table
        labelled = table.with_rows(table.df.where(groups.in_classes(groups.classes)))
        features, _ = self.choose_features(labelled, [groups.label, request.id_field, *groups.strata], with_times=True)
        encoder = learn_layout(labelled.df, features, measures_gaps=False)
        encoder = keep_vectors_sparse(labelled.df, bind(encoder, table), fitter.takes_sparse)
        if encoder.has_statistics:
            sizes = list(groups.counts.values())
            encoder = add_statistics(keyed, bind(encoder, table), class_index, block, sizes, is_ordered=False)
        return bind(encoder, table)


def _hardness_of_score(score: Field, request: SamplingRequest, class_index: Column) -> Column:
    """The score, or its negative for a row of the positive class."""
    value = score.col.cast("double")
    groups = request.groups
    if len(groups.classes) > 2:
        return value
    positive = positive_class(groups.counts, score.metadata.get(POS_LABEL), groups.label)
    return F.when(class_index == groups.classes.index(positive), -value).otherwise(value)


def _first_bounds(cut: GroupedRows, pilots: Mapping[int, ClassPilot], has_strata: bool) -> Floats:
    """For each group, the share of the key range below which it very likely has more priorities than its target."""
    shares = ((1 + _SPARE_SHARE) * cut.targets + _SPARE_ROWS) / cut.selection.sizes
    if has_strata:
        return shares  # A stratum may hold only easy rows, whose size is 1.
    return np.array([pilots[index].curve.scale_for(share) for index, share in zip(cut.classes, shares, strict=True)])
