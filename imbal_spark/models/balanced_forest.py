"""The balanced random forest: each tree sees a bootstrap sample of the minority, and as many majority rows."""

from dataclasses import dataclass, replace
from typing import Any

from sklearn.tree import DecisionTreeClassifier

from imbal_spark._labels.classes import Counts
from imbal_spark._learning.balanced_forest import BalancedForest
from imbal_spark._learning.member import MemberFitter
from imbal_spark._learning.subsets import Subsets
from imbal_spark._learning.trainer import MemberTrainer, TrainedEnsembles
from imbal_spark._learning.training import TrainingSet
from imbal_spark._utils.params import FLAG, ParamType, choice, integer, is_integer, is_number, param
from imbal_spark._utils.public_api import public_api
from imbal_spark.models.base import Classifier
from imbal_spark.samplers.under.random_under import RandomUnderSampler

_RATIO = ParamType(
    'the ratio minority / majority in a tree\'s rows (above 0 and at most 1), or "all" or "auto" for 1',
    lambda value: value in ("all", "auto") if isinstance(value, str) else is_number(value) and 0 < value <= 1,
    parse=lambda text: text if text in ("all", "auto") else float(text),
)


def _parse_max_features(text: str) -> Any:
    if text in ("sqrt", "log2"):
        return text
    return int(text) if text.isdigit() else float(text)


def _is_max_features(value: Any) -> bool:
    if value is None or isinstance(value, str):
        return value in (None, "sqrt", "log2")
    return value >= 1 if is_integer(value) else is_number(value) and 0 < value <= 1


_MAX_FEATURES = ParamType('"sqrt", "log2", a count or a share', _is_max_features, parse=_parse_max_features)

_TREE_SETTINGS = ("criterion", "max_depth", "min_samples_split", "min_samples_leaf", "max_features", "max_leaf_nodes")


@public_api()
@dataclass(frozen=True, kw_only=True)
class BalancedRandomForestClassifier(Classifier):
    """A random forest in which each tree sees a balanced draw of the rows.

    The trees are scikit-learn's DecisionTreeClassifier, unless `estimator` is given, which then stands for one tree
    and has its own settings. With more than two classes, each gets a forest that tells it from the rest.

    Notes
    -----
    The trees draw from a random sample of the majority, as large as all their draws together or as one task holds. One
    task fits the whole forest, which counts as one member. See `fit` for the other actions.

    References
    ----------
    C. Chen, A. Liaw and L. Breiman, "Using random forest to learn imbalanced data", University of California, Berkeley,
    report 666, 2004.

    Examples
    --------
    >>> im.BalancedRandomForestClassifier(n_estimators=10, max_depth=4).fit(df)
    <BalancedRandomForestClassifier model for 1: 1 member, 4 features, threshold 0.1>
    """

    n_estimators: int = param(100, integer(1), "how many members", "Here they are the forest's trees.")
    sampling_strategy: Any = param("all", _RATIO, "a name, or the ratio minority / majority in the training rows")
    replacement: bool = param(True, FLAG, "draw with replacement")
    criterion: str = param("gini", choice("gini", "entropy", "log_loss"), "what a tree's splits are chosen by")
    max_depth: int | None = param(None, integer(1), "the greatest depth of a tree")
    min_samples_split: int = param(2, integer(2), "the fewest rows that a tree splits")
    min_samples_leaf: int = param(1, integer(1), "the fewest rows in a tree's leaf")
    max_features: Any = param("sqrt", _MAX_FEATURES, "the features that a split chooses among: sqrt, log2, or a number")
    max_leaf_nodes: int | None = param(None, integer(2), "the most leaves of a tree")

    @property
    def _ratio(self) -> float:
        return 1.0 if isinstance(self.sampling_strategy, str) else self.sampling_strategy

    def _default_estimator(self) -> DecisionTreeClassifier:
        return DecisionTreeClassifier(**{name: getattr(self, name) for name in _TREE_SETTINGS})

    def member_fitter(self) -> MemberFitter:
        fitter = super().member_fitter()
        return replace(
            fitter, estimator=BalancedForest(fitter.estimator, self.n_estimators, self._ratio, self.replacement)
        )

    def _train(self, trainer: MemberTrainer) -> TrainedEnsembles:
        training = trainer.training
        sampler = RandomUnderSampler(
            label_col=training.label.name,
            sampling_strategy=self._size_sample(training),
            id_col=self.id_col,
            random_state=self.random_state,
        )
        df, plan = sampler.resample(training.df)
        return trainer.train_in_parallel([Subsets(df, plan.after)])

    def _size_sample(self, training: TrainingSet) -> Counts:
        """Only the majority shrinks. If the others fill a task, the rows are divided among several forests."""
        n_majority = training.counts[training.majority]
        n_others = training.n_rows - n_majority
        rows_per_tree = round(n_others / self._ratio)
        rows_that_fit = max(rows_per_tree, training.max_member_rows - n_others)
        return {training.majority: min(n_majority, self.n_estimators * rows_per_tree, rows_that_fit)}
