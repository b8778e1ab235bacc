"""What a fitted model is on Spark and without it: its data, and the ways to change how it decides.

Array code: no Spark.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from imbal_spark._features.encoder import FeatureEncoder
from imbal_spark._learning.ensemble import CalibratedEnsembles
from imbal_spark._utils.params import COLUMN, NUMBER, Label, Params, from_settings, integer, param
from imbal_spark._utils.public_api import public_api
from imbal_spark._utils.text import pluralize
from imbal_spark.errors import ParameterError
from imbal_spark.models.costs import Cost, Costs
from imbal_spark.models.decisions import Decision, ThresholdDecision
from imbal_spark.models.histograms import Reference
from imbal_spark.models.scorer import Scorer

M = TypeVar("M", bound="FittedModel")


@dataclass(frozen=True, kw_only=True)
class AddedColumns(Params):
    """The arguments of `transform`, for a job or a stage."""

    probability_col: str = param("probability", COLUMN, "the name of the added probability")
    prediction_col: str = param("prediction", COLUMN, "the name of the added prediction")


@dataclass(frozen=True, kw_only=True)
class ReasonSettings(Params):
    """The arguments of `explain`."""

    top: int | None = param(None, integer(1), "how many reasons a row gets", "None gives one for every feature.")
    reasons_col: str = param("reasons", COLUMN, "the name of the added reasons")


@dataclass(frozen=True, eq=False, repr=False)
class FittedModel:
    """The base of `Model` and `LocalModel`."""

    encoder: FeatureEncoder
    ensembles: CalibratedEnsembles
    decision: Decision
    label_type: str
    """The SQL type of the label in training, which predictions have too."""
    summary: Mapping[str, Any]
    reference: Reference | None = None

    @property
    def classes(self) -> list[Label]:
        """The labels, in ascending order."""
        return sorted(self.decision.labels)

    @property
    def threshold(self) -> Any:
        """The least probability that is predicted as positive, or None with more than two classes."""
        return getattr(self.decision, "threshold", None)

    @property
    def costs(self) -> dict[str, Cost] | None:
        """The arguments of `with_costs`, if the model decides by each row's own costs."""
        if isinstance(self.decision, ThresholdDecision) and self.decision.costs:
            return self.decision.costs.given_settings()
        return None

    @property
    def pos_label(self) -> Any:
        """The class whose probability is given, or None with more than two classes."""
        return getattr(self.decision, "pos_label", None)

    @property
    def neg_label(self) -> Any:
        """The other one of two classes."""
        return getattr(self.decision, "neg_label", None)

    @property
    def feature_cols(self) -> list[str]:
        """The names of the columns that the model reads to score a row."""
        return [feature.name for feature in self.encoder.inputs]

    @property
    def base_value(self) -> Any:
        """The log-odds to which `explain`'s contributions are added. With more than two classes, one for each."""
        values = [explainer.base_value for explainer in self._new_scorer().explainers]
        return values[0] if len(values) == 1 else values

    @property
    def feature_importances(self) -> dict[str, float] | None:
        """Each feature's mean absolute contribution to the highest scores, the greatest first.

        `train` and `Model.with_reference` measure it. It is None otherwise.
        """
        if self.reference is None or self.reference.importances is None:
            return None
        importances = zip(self.feature_cols, self.reference.importances, strict=True)
        return dict(sorted(importances, key=lambda pair: -pair[1]))

    @public_api()
    def with_threshold(self: M, threshold: float) -> M:
        """Return the same model, deciding by this threshold alone.

        Parameters
        ----------
        threshold : float
            The least probability to predict as positive, such as one from `Evaluation.best_threshold`.

        Returns
        -------
        Model
            A new model, without any rule of `with_costs`. This one stays as it is.
        """
        return self._deciding_by(threshold=NUMBER.check("threshold", threshold), costs=None)

    @public_api(Costs)
    def with_costs(
        self: M,
        *,
        amount_col: str | None = None,
        cost_alert: Cost | None = None,
        cost_fp: Cost | None = None,
        cost_fn: Cost | None = None,
        cost_tp: Cost | None = None,
        cost_tn: Cost | None = None,
    ) -> M:
        """Return the same model, alerting wherever an alert is expected to cost no more than silence.

        With `amount_col` and `cost_alert`, that is where probability times amount is at least the cost of a review
        (Bayes minimum risk; Bahnsen and others, 2013). Costs that are not given are 0.

        Returns
        -------
        Model
            A new model, which saves the rule with itself and needs its columns to predict. A row in which one of them
            is missing or infinite is decided by `threshold`. If no cost is a column, the rule is just a new threshold.

        Examples
        --------
        >>> from sklearn.linear_model import LogisticRegression
        >>> model = im.ResampledClassifier(estimator=LogisticRegression()).fit(df)
        >>> model.with_costs(amount_col="amount", cost_alert=5)
        <ResampledClassifier model for 1: 1 member, 4 features, alerts where probability x amount >= 5>
        >>> model.with_costs(cost_fp=1, cost_fn=9).threshold
        0.1
        """
        costs = from_settings(Costs, locals())
        return self._deciding_by(costs=costs) if costs.columns else self.with_threshold(costs.as_threshold())

    def _deciding_by(self: M, **changes: Any) -> M:
        if not isinstance(self.decision, ThresholdDecision):
            raise ParameterError(
                f"A model of {len(self.classes):,} classes has no threshold. To steer it, train it with a cost_matrix."
            )
        decision = replace(self.decision, **changes)
        if decision == self.decision or self.reference is None:
            return replace(self, decision=decision)
        return replace(self, decision=decision, reference=replace(self.reference, alert_rate=None))

    def _new_scorer(self) -> Scorer:
        return Scorer(self.encoder, self.ensembles, self.decision)

    def __repr__(self) -> str:
        n_members = len(self.ensembles.ensembles[0].members)
        size = f"{pluralize(n_members, 'member')}, {pluralize(len(self.feature_cols), 'feature')}"
        return f"<{self.summary['method']} model {self.decision.describe(size)}>"


def cost_cols_beside_features(model: FittedModel) -> list[str]:
    """The columns that the model reads for their costs alone. As in Spark, letter case does not count."""
    features = {name.lower() for name in model.feature_cols}
    return [name for name in model.decision.cost_cols if name.lower() not in features]
