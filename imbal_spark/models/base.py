"""What every classifier shares: checks, folds, calibration and the threshold. A subclass supplies only its members."""

import dataclasses
import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from pyspark.sql import DataFrame

from imbal_spark._features.choice import FeatureParams
from imbal_spark._features.encoder import FeatureEncoder
from imbal_spark._labels.weights import numeric_column
from imbal_spark._learning.calibration import base_rate, calibrate
from imbal_spark._learning.member import ESTIMATOR, MemberFitter
from imbal_spark._learning.sigmoid import Sigmoid
from imbal_spark._learning.trainer import MemberTrainer, TrainedEnsembles
from imbal_spark._learning.training import FoldPlan, TrainingSet
from imbal_spark._learning.training_counts import count_training_rows, usable_rows
from imbal_spark._spark.failures import translate_errors
from imbal_spark._spark.pinning.policy import pin
from imbal_spark._spark.table import Table, is_text
from imbal_spark._utils.params import COLUMN, FLAG, POSITIVE, Label, PositiveParams, SeedParams, param
from imbal_spark._utils.public_api import public_api
from imbal_spark._utils.text import pluralize
from imbal_spark.errors import ParameterError
from imbal_spark.metrics.scores import positive_class
from imbal_spark.models.checked_rows import CheckedRows
from imbal_spark.models.model import Model
from imbal_spark.split import add_fold_column

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Classifier(SeedParams, PositiveParams, FeatureParams, ABC):
    """A calibrated ensemble of scikit-learn estimators for two classes. A subclass implements `_train`."""

    _draws_balanced_classes: ClassVar[bool] = True
    """Whether the method sets a member's class shares itself, so that weights may count only within a class."""

    group_col: str | None = param(
        None,
        COLUMN,
        "a column whose groups are never split, such as a customer",
        "All rows of a group fall in the same calibration fold, and the column is no feature.",
    )
    detect_copies: bool = param(
        True,
        FLAG,
        "keep copies of a row on one side of each split; false if all are real",
        "A model that is calibrated on copies of its training rows is overconfident. Rows are compared by their "
        "features, so another id does not hide a copy.",
    )
    estimator: Any = param(
        None,
        ESTIMATOR,
        "the members: a scikit-learn classifier, such as RandomForestClassifier",
        "Each member is a clone with a seed of its own. Unless the description above names another, the default is a "
        "HistGradientBoostingClassifier with small trees. Trees, forests, scikit-learn's boosting and linear models "
        "are saved as plain arrays; any other estimator needs `allow_pickle` to be saved.",
    )
    cost_fp: float | None = param(
        None,
        POSITIVE,
        "the cost of a false alarm",
        "Give both costs or neither. With them the model's threshold is `cost_fp / (cost_fp + cost_fn)`.",
    )
    cost_fn: float | None = param(None, POSITIVE, "the cost of a miss", "It is in the same unit as `cost_fp`.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.cost_fp is None) != (self.cost_fn is None):
            raise ParameterError("cost_fp and cost_fn place the threshold together. Give both or neither.")

    @public_api()
    @translate_errors()
    def fit(self, df: DataFrame) -> Model:
        """Train the members, and calibrate them on rows that were neither resampled nor trained on.

        Parameters
        ----------
        df : DataFrame
            Rows of two classes, as they really occur: do not resample them first. Rows without a label, or with a
            weight of 0, are left out.

        Returns
        -------
        Model
            The fitted model. Its threshold is the base rate, or with costs `cost_fp / (cost_fp + cost_fn)`. The
            classifier itself does not change.

        Notes
        -----
        Runs about a dozen Spark actions. A task holds one member's rows, at most 16 million values, and the driver
        holds the members. With fewer than 5,000 minority rows, the ensemble is trained once on all rows and once more
        for each of up to five calibration folds. With more it is trained once, and one fold is held out.

        Examples
        --------
        >>> from sklearn.linear_model import LogisticRegression
        >>> model = im.ResampledClassifier(estimator=LogisticRegression(), cost_fp=1, cost_fn=4).fit(df)
        >>> model.threshold
        0.2
        """
        rows = self.check(df)
        if self.detect_copies:
            rows = rows.with_copies_found()
        training, summary = self.prepare(rows)
        return self.fit_prepared(training, summary)

    def check(self, df: DataFrame) -> CheckedRows:
        """The first step of `fit`: check and count the rows, and choose the features."""
        table = Table.of(df)
        label = table.find(self.label_col, "label_col")
        weight = numeric_column(table, self.weight_col, "weight_col")
        id_field = table.find_optional(self.id_col, "id_col")
        group_field = table.find_optional(self.group_col, "group_col")
        self.check_feature_columns(table)

        table = table.with_rows(pin(table.df))
        training_counts = count_training_rows(table, label, weight)
        pos_label = positive_class(training_counts.counts, self.pos_label, label)
        features, skipped = self.choose_features(usable_rows(table, label, weight), [label, id_field, group_field])
        return CheckedRows(
            table=table,
            label=label,
            weight=weight,
            id_col=self.id_col,
            group_col=self.group_col,
            training_counts=training_counts,
            pos_label=pos_label,
            features=features,
            skipped=skipped,
        )

    def prepare(self, rows: CheckedRows, n_splits: int | None = None) -> tuple[TrainingSet, dict[str, Any]]:
        """The second step of `fit`: put the rows in folds. Also returns what the model's summary says of them."""
        plan = FoldPlan(n_splits, runs=[0]) if n_splits else rows.plan_folds()
        folded, training_counts = rows.with_folds(plan.n_folds, self.random_state)
        training = TrainingSet(
            df=folded,
            label=rows.label,
            weight=rows.weight,
            training_counts=training_counts,
            pos_label=rows.pos_label,
            encoder=FeatureEncoder.fit(rows.usable.df, rows.features),
            n_folds=plan.n_folds,
            runs=plan.runs,
        )
        summary = {
            "method": type(self).__name__,
            "settings": {field.name: _for_json(getattr(self, field.name)) for field in dataclasses.fields(self)},
            "rows": training.n_rows,
            "positives": training.counts[rows.pos_label],
            "unlabelled": training_counts.unlabelled,
            "skipped": dict(rows.skipped),
        }
        return training, summary

    def fit_prepared(self, training: TrainingSet, summary: dict[str, Any]) -> Model:
        """The last step of `fit`: train, calibrate, and choose the threshold."""
        trained = self._train(MemberTrainer(training, self.member_fitter(), add_fold_column))
        sigmoid = calibrate(training, trained.by_run)
        ensemble = trained.by_run[training.model_run]
        n_members = len(ensemble.members)
        log.info("The %s used %.1f%% of the majority", pluralize(n_members, "member"), 100 * trained.majority_share)

        if self.cost_fp and self.cost_fn:
            threshold = self.cost_fp / (self.cost_fp + self.cost_fn)
        else:
            threshold = self._default_threshold(training, sigmoid)
        label_type = training.label.type
        return Model(
            encoder=training.encoder,
            ensemble=ensemble,
            slope=sigmoid.slope,
            intercept=sigmoid.intercept,
            neg_label=training.neg_label,
            pos_label=training.pos_label,
            label_type="string" if is_text(label_type) else label_type.simpleString(),
            threshold=threshold,
            summary=summary | {"members": n_members, "majority_share": trained.majority_share},
        )

    def member_fitter(self) -> MemberFitter:
        """What fits each member, for `fit` and for checks before it."""
        estimator = self._default_estimator() if self.estimator is None else self.estimator
        return MemberFitter(estimator, self.random_state, weights_within_class=self._draws_balanced_classes)

    @abstractmethod
    def _train(self, trainer: MemberTrainer) -> TrainedEnsembles:
        """Tell the trainer which rows each member sees, and return its result."""

    def _default_estimator(self) -> Any:
        """None leaves the choice to `MemberFitter`, which suits it to each member's rows."""
        return None

    def _default_threshold(self, training: TrainingSet, sigmoid: Sigmoid) -> float:
        """For calibrated probabilities, the base rate is the threshold of best balanced accuracy."""
        return base_rate(training)


def _for_json(setting: Any) -> Any:
    """A setting as JSON can hold it. An estimator or sampler becomes its `repr`, on one line."""
    if setting is None or isinstance(setting, Label):
        return setting
    if isinstance(setting, Sequence):
        return [_for_json(item) for item in setting]
    return " ".join(repr(setting).split())
