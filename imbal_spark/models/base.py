"""What every classifier shares: checks, folds, calibration and the threshold. A method supplies only its members."""

import dataclasses
import logging
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from pyspark.sql import DataFrame

from imbal_spark._features.choice import FeatureParams
from imbal_spark._features.encoder import FeatureEncoder
from imbal_spark._labels.weights import numeric_column
from imbal_spark._learning.ensemble import Ensemble
from imbal_spark._learning.member import ESTIMATOR, MemberFitter
from imbal_spark._learning.training import TrainingSet
from imbal_spark._learning.training_counts import count_training_rows, usable_rows
from imbal_spark._spark.failures import translate_errors
from imbal_spark._spark.pinning.policy import pin
from imbal_spark._spark.table import Table, is_text
from imbal_spark._utils.params import COLUMN, FLAG, POSITIVE, Label, PositiveParams, SeedParams, param
from imbal_spark._utils.text import pluralize
from imbal_spark.errors import ParameterError
from imbal_spark.metrics.scores import positive_class
from imbal_spark.models.checked_rows import CheckedRows
from imbal_spark.models.model import Model

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Fitted:
    ensembles: Mapping[int, Ensemble]
    """By run."""
    majority_share: float


@dataclass(frozen=True, kw_only=True)
class Classifier(SeedParams, PositiveParams, FeatureParams, ABC):
    balances_members: ClassVar[bool] = True

    group_col: str | None = param(None, COLUMN, "a column whose groups are never split, such as a customer")
    detect_copies: bool = param(True, FLAG, "keep copies of a row on one side of each split; false if all are real")
    estimator: Any = param(None, ESTIMATOR, "the members: a scikit-learn classifier, such as RandomForestClassifier")
    cost_fp: float | None = param(None, POSITIVE, "the cost of a false alarm")
    cost_fn: float | None = param(None, POSITIVE, "the cost of a miss")

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.cost_fp is None) != (self.cost_fn is None):
            raise ParameterError("cost_fp and cost_fn place the threshold together. Give both or neither.")

    @translate_errors()
    def fit(self, df: DataFrame) -> Model:
        """Train on the labelled rows, and calibrate on rows that were neither resampled nor trained on.

        The model's threshold is the base rate, or with costs `cost_fp / (cost_fp + cost_fn)`.

        Runs about a dozen Spark actions. A task holds one member's rows, at most 16 million values; the driver holds
        the members.
        """
        rows = self.check(df)
        return self.fit_prepared(*self.prepare(rows.with_copies_found() if self.detect_copies else rows))

    def fit_prepared(self, training: TrainingSet, summary: dict[str, Any]) -> Model:
        fitted = self._train(training, self.member_fitter())
        slope, intercept = training.calibrate(fitted.ensembles)
        ensemble, label = fitted.ensembles[training.runs[0]], training.label
        summary = summary | {"members": len(ensemble.members), "majority_share": fitted.majority_share}
        log.info(
            "The %s used %.1f%% of the majority",
            pluralize(len(ensemble.members), "member"),
            100 * fitted.majority_share,
        )
        label_type = "string" if is_text(label.type) else label.type.simpleString()
        labels = training.neg_label, training.pos_label, label_type
        model = Model(training.encoder, ensemble, slope, intercept, *labels, training.base_rate(), summary)
        if self.cost_fp and self.cost_fn:
            return model.with_threshold(self.cost_fp / (self.cost_fp + self.cost_fn))
        return self._with_default_threshold(model)

    def member_fitter(self) -> MemberFitter:
        return MemberFitter(self.estimator, self.random_state, self.balances_members)

    def _with_default_threshold(self, model: Model) -> Model:
        return model

    @abstractmethod
    def _train(self, training: TrainingSet, recipe: MemberFitter) -> Fitted:
        """The method's own step."""

    def check(self, df: DataFrame) -> CheckedRows:
        """Check and count the rows, and choose the features."""
        table = Table.of(df)
        label = table.find(self.label_col, "label_col")
        weight = numeric_column(table, self.weight_col, "weight_col")
        others = [table.find_optional(getattr(self, name), name) for name in ("id_col", "group_col")]
        self.check_feature_columns(table)
        table = table.with_rows(pin(table.df))
        census = count_training_rows(table, label, weight)
        pos_label = positive_class(census.counts, self.pos_label, label)
        features, skipped = self.choose_features(usable_rows(table, label, weight), [label, *others])
        return CheckedRows(table, label, weight, self.id_col, self.group_col, census, pos_label, features, skipped)

    def prepare(self, rows: CheckedRows, n_splits: int | None = None) -> tuple[TrainingSet, dict[str, Any]]:
        """The rows in their folds, and what a model's summary says of them."""
        folds, runs = (n_splits, [0]) if n_splits else rows.plan_folds()
        folded, census = rows.with_folds(folds, self.random_state)
        design = FeatureEncoder.of(rows.usable.df, rows.features)
        training = TrainingSet(folded, rows.label, rows.weight, census, rows.pos_label, design, folds, runs)
        return training, {
            "method": type(self).__name__,
            "settings": {field.name: _for_json(getattr(self, field.name)) for field in dataclasses.fields(self)},
            "rows": sum(census.counts.values()),
            "positives": census.counts[rows.pos_label],
            "unlabelled": census.unlabelled,
            "skipped": dict(rows.skipped),
        }


def _for_json(setting: Any) -> Any:
    if isinstance(setting, Sequence) and not isinstance(setting, str):
        return [_for_json(each) for each in setting]
    return setting if setting is None or isinstance(setting, Label) else " ".join(repr(setting).split())
