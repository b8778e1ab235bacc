"""What every classifier shares: checks, folds, calibration and the threshold. A subclass supplies only its members."""

import dataclasses
import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from pyspark.sql import DataFrame

from imbal_spark._features.choice import FeatureParams
from imbal_spark._features.layout import learn_layout
from imbal_spark._labels.classes import Counts
from imbal_spark._labels.costs import COST_MATRIX, CostMatrix, complete_costs
from imbal_spark._labels.weights import numeric_column
from imbal_spark._learning.calibration import calibrate, class_priors
from imbal_spark._learning.ensemble import CalibratedEnsembles
from imbal_spark._learning.features import with_member_features
from imbal_spark._learning.member import ESTIMATOR, MemberFitter, Weighting
from imbal_spark._learning.sigmoid import Sigmoid
from imbal_spark._learning.trainer import MemberTrainer, TrainedEnsembles
from imbal_spark._learning.training import FoldPlan, TrainingSet
from imbal_spark._learning.training_counts import count_training_rows, usable_rows
from imbal_spark._selection.timeline import time_as_number
from imbal_spark._spark.failures import translate_errors
from imbal_spark._spark.pinning.policy import pin
from imbal_spark._spark.table import Field, Table, is_text
from imbal_spark._utils.params import COLUMN, FLAG, POSITIVE, Label, PositiveParams, SeedParams, param
from imbal_spark._utils.public_api import public_api
from imbal_spark._utils.text import pluralize, quote, quote_all
from imbal_spark.errors import DataError, ParameterError
from imbal_spark.metrics.scores import positive_class
from imbal_spark.models.checked_rows import CheckedRows
from imbal_spark.models.decisions import ClassDecision, Decision, ThresholdDecision
from imbal_spark.models.model import Model
from imbal_spark.models.monitoring import with_training_reference
from imbal_spark.split import add_fold_column

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Classifier(SeedParams, PositiveParams, FeatureParams, ABC):
    """A calibrated ensemble of scikit-learn estimators. A subclass implements `_train`."""

    _weighting: ClassVar[Weighting] = "within_class"
    """How a member's weights are scaled. This default suits a method that sets the class shares by its draws."""
    _takes_many_classes: ClassVar[bool] = True
    holds_out_own_rows: ClassVar[bool] = False
    """Whether its members calibrate it, so that it needs no runs."""

    time_col: str | None = param(
        None,
        COLUMN,
        "the column that orders the rows in time",
        "A row's target statistics then come from earlier rows alone. A date or a timestamp also gives features such "
        "as the hour and the weekday, but the time itself is never one.",
    )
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
        "HistGradientBoostingClassifier with small trees. Trees, forests, scikit-learn's boosting, linear models, "
        "LGBMClassifier and XGBClassifier are saved as plain data; any other estimator needs `allow_pickle`.",
    )
    cost_fp: float | None = param(
        None,
        POSITIVE,
        "the cost of a false alarm",
        "Give both costs or neither. With them the model's threshold is `cost_fp / (cost_fp + cost_fn)`.",
    )
    cost_fn: float | None = param(None, POSITIVE, "the cost of a miss", "It is in the same unit as `cost_fp`.")
    cost_matrix: CostMatrix | None = param(
        None,
        COST_MATRIX,
        "costs as {true class: {predicted class: cost}}",
        "The prediction is then the class of the least expected cost. Every mistake needs a cost, and a right "
        "prediction costs 0 unless it has one.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.cost_fp is None) != (self.cost_fn is None):
            raise ParameterError("cost_fp and cost_fn place the threshold together. Give both or neither.")
        if self.cost_matrix is not None and self.cost_fp is not None:
            raise ParameterError("cost_matrix takes the place of cost_fp and cost_fn. Give it or them.")

    @public_api()
    @translate_errors()
    def fit(self, df: DataFrame) -> Model:
        """Train the members, and calibrate them on rows that were neither resampled nor trained on.

        Parameters
        ----------
        df : DataFrame
            Rows as they really occur: do not resample them first. Rows without a label, or with a weight of 0, are left
            out. Cascade, self-paced and RUSBoost take two classes, and the others any number.

        Returns
        -------
        Model
            The fitted model. For two classes its threshold is the base rate, or with costs
            `cost_fp / (cost_fp + cost_fn)`. The classifier itself does not change.

        Notes
        -----
        Runs about a dozen Spark actions. A task holds one member's rows, at most 16 million values, and the driver
        holds the members. With fewer than 5,000 minority rows, the ensemble is trained once on all rows and once more
        for each of up to five calibration folds. With more it is trained once, and one fold is held out. Balanced
        bagging needs neither. A category of more than 16 levels is replaced by its out-of-fold target statistics, which
        takes two more actions.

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
        return with_training_reference(self.fit_prepared(training, summary), rows.usable_df, training.n_rows)

    def check(self, df: DataFrame) -> CheckedRows:
        """The first step of `fit`: check and count the rows, and choose the features."""
        table = Table.of(df)
        label = table.find(self.label_col, "label_col")
        weight = numeric_column(table, self.weight_col, "weight_col")
        id_field = table.find_optional(self.id_col, "id_col")
        group_field = table.find_optional(self.group_col, "group_col")
        time = table.find_optional(self.time_col, "time_col")
        if time:
            time_as_number(time)  # It refuses a type that is no time.
        self.check_feature_columns(table)

        table = table.with_rows(pin(table.df))
        training_counts = count_training_rows(table, label, weight)
        classes = self._order_classes(training_counts.counts, label)
        self._check_classes(classes, label)
        usable = usable_rows(table, label, weight)
        features, skipped = self.choose_features(usable, [label, id_field, group_field], with_times=True, time=time)
        return CheckedRows(
            table=table,
            label=label,
            weight=weight,
            id_col=self.id_col,
            group_col=self.group_col,
            training_counts=training_counts,
            classes=classes,
            features=features,
            skipped=skipped,
        )

    def prepare(self, rows: CheckedRows, n_splits: int | None = None) -> tuple[TrainingSet, dict[str, Any]]:
        """The second step of `fit`: put the rows in folds. Also returns what the model's summary says of them."""
        plan = FoldPlan(n_splits, runs=[0]) if n_splits else self._plan_folds(rows)
        folded, training_counts = rows.with_folds(plan.n_folds, self.random_state)
        training = TrainingSet(
            df=folded,
            label=rows.label,
            weight=rows.weight,
            training_counts=training_counts,
            classes=rows.classes,
            encoder=learn_layout(rows.usable.df, rows.features),
            n_folds=plan.n_folds,
            runs=plan.runs,
        )
        used_cols = {feature.name for feature in training.encoder.inputs}
        short_times = [feature.field.name for feature in rows.features if feature.field.name not in used_cols]
        summary = {
            "method": type(self).__name__,
            "settings": {field.name: _for_json(getattr(self, field.name)) for field in dataclasses.fields(self)},
            "rows": training.n_rows,
            "positives": training.counts[rows.classes[1]] if len(rows.classes) == 2 else None,
            "unlabelled": training_counts.unlabelled,
            "skipped": {**rows.skipped, **dict.fromkeys(short_times, "a time that spans too few days")},
        }
        return training, summary

    def fit_prepared(self, training: TrainingSet, summary: dict[str, Any]) -> Model:
        """The last step of `fit`: train, calibrate, and choose how to predict."""
        self._check_classes(training.classes, training.label)
        fitter = self.member_fitter()
        training = with_member_features(training, self.time_col, fitter.takes_sparse)
        trained = self._train(MemberTrainer(training, fitter, add_fold_column))
        sigmoids = trained.sigmoids or calibrate(training, trained.by_run)
        ensembles = trained.by_run[training.model_run]
        n_members = len(ensembles[0].members)
        log.info("The %s used %.1f%% of the majority", pluralize(n_members, "member"), 100 * trained.majority_share)

        label_type = training.label.type
        return Model(
            encoder=training.encoder.for_new_rows(),
            ensembles=CalibratedEnsembles(ensembles, sigmoids),
            decision=self._choose_decision(training, sigmoids),
            label_type="string" if is_text(label_type) else label_type.simpleString(),
            summary=summary | {"members": n_members, "majority_share": trained.majority_share},
        )

    def member_fitter(self) -> MemberFitter:
        """What fits each member, for `fit` and for checks before it."""
        estimator = self._default_estimator() if self.estimator is None else self.estimator
        return MemberFitter(estimator, self.random_state, self._weighting)

    @abstractmethod
    def _train(self, trainer: MemberTrainer) -> TrainedEnsembles:
        """Tell the trainer which rows each member sees, and return its result."""

    def _order_classes(self, counts: Counts, label: Field) -> list[Label]:
        if len(counts) > 2:
            return list(counts)
        pos_label = positive_class(counts, self.pos_label, label)
        return sorted(counts, key=lambda name: name == pos_label)

    def _check_classes(self, classes: Sequence[Label], label: Field) -> None:
        """Refuse what does not suit these classes, before any training."""
        has_classes = f"{quote(label.name)} has {len(classes):,}: {quote_all(classes)}"
        if len(classes) > 2 and not self._takes_many_classes:
            raise DataError(
                f"{type(self).__name__} takes two classes, but {has_classes}. Use BalancedBaggingClassifier, which is "
                "the method balanced-bagging, or merge them into two."
            )
        if len(classes) > 2 and (self.pos_label is not None or self.cost_fp is not None):
            raise ParameterError(
                f"pos_label, cost_fp and cost_fn are for two classes, but {has_classes}. Leave them out and give any "
                "costs as cost_matrix, or merge the classes into two."
            )
        if self.cost_matrix is not None:
            costs = complete_costs(self.cost_matrix, classes)
            if len(classes) == 2 and min(_extra_costs_of_mistakes(costs)) <= 0:
                raise ParameterError("In cost_matrix, a mistake costs no more than getting its class right. Raise it.")

    def _plan_folds(self, rows: CheckedRows) -> FoldPlan:
        return rows.plan_folds()

    def _choose_decision(self, training: TrainingSet, sigmoids: Sequence[Sigmoid]) -> Decision:
        costs = None if self.cost_matrix is None else complete_costs(self.cost_matrix, training.classes)
        if len(training.classes) > 2:
            return ClassDecision(training.classes, class_priors(training), costs)
        cost_fp, cost_fn = _extra_costs_of_mistakes(costs) if costs else (self.cost_fp, self.cost_fn)
        threshold = (
            cost_fp / (cost_fp + cost_fn) if cost_fp and cost_fn else self._default_threshold(training, sigmoids[0])
        )
        neg_label, pos_label = training.classes
        return ThresholdDecision(neg_label, pos_label, threshold)

    def _default_estimator(self) -> Any:
        """None leaves the choice to `MemberFitter`, which suits it to each member's rows."""
        return None

    def _default_threshold(self, training: TrainingSet, sigmoid: Sigmoid) -> float:
        """For calibrated probabilities, the base rate is the threshold of best balanced accuracy."""
        return class_priors(training)[1]


def _extra_costs_of_mistakes(costs: Sequence[Sequence[float]]) -> tuple[float, float]:
    """For the negative and the positive class: how much more a mistake costs than the right prediction."""
    (true_negative, false_positive), (false_negative, true_positive) = costs
    return false_positive - true_negative, false_negative - true_positive


def _for_json(setting: Any) -> Any:
    """A setting as JSON can hold it. An estimator or sampler becomes its `repr`, on one line."""
    if setting is None or isinstance(setting, Label):
        return setting
    if isinstance(setting, Sequence):
        return [_for_json(item) for item in setting]
    return " ".join(repr(setting).split())
