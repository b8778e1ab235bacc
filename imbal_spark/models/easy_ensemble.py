"""EasyEnsemble: independent members, each on the whole minority and its own random part of the majority."""

from dataclasses import dataclass

from scipy.special import expit

from imbal_spark._labels.classes import Counts
from imbal_spark._learning.sigmoid import Sigmoid
from imbal_spark._learning.subsets import SUBSET, Subsets
from imbal_spark._learning.trainer import MemberTrainer, TrainedEnsembles
from imbal_spark._learning.training import TrainingSet
from imbal_spark._utils.arrays import ceil_div
from imbal_spark._utils.params import FLAG, ParamType, choice, integer, param
from imbal_spark._utils.public_api import public_api
from imbal_spark.models.base import Classifier
from imbal_spark.samplers.targets import STRATEGY, Strategy, check_direction, target_counts
from imbal_spark.samplers.under.easy_ensemble import EasyEnsembleSampler, count_parts

_COUNT_OR_ALL = ParamType(
    'a whole number of at least 1, or "all"',
    lambda value: value == "all" or integer(1).accepts(value),
    parse=lambda text: text if text == "all" else int(text),
)


@public_api()
@dataclass(frozen=True, kw_only=True)
class EasyEnsembleClassifier(Classifier):
    """An ensemble with one member for each balanced subset of the rows.

    Each subset has the whole minority and a random part of the majority. One under-sampled model would lose most of
    the majority, while these members together see much more of it. It takes any number of classes.

    Notes
    -----
    All members are trained in parallel, in one Spark action, and only the rows of the subsets enter Python. A subset
    that is too large for one task is divided among several members. See `fit` for the other actions.

    References
    ----------
    X.-Y. Liu, J. Wu and Z.-H. Zhou, "Exploratory undersampling for class-imbalance learning", IEEE Transactions on
    Systems, Man, and Cybernetics, Part B, 39(2), 2009.

    Examples
    --------
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> model = im.EasyEnsembleClassifier(n_estimators=3, estimator=DecisionTreeClassifier()).fit(df)
    >>> model
    <EasyEnsembleClassifier model for 1: 3 members, 4 features, threshold 0.1>
    >>> round(model.summary["majority_share"], 2)
    0.33
    """

    n_estimators: int | str = param(
        10,
        _COUNT_OR_ALL,
        "how many members; for easy-ensemble, all uses the whole majority",
        "Without `replacement` there are fewer if the majority cannot fill that many disjoint subsets.",
    )
    sampling_strategy: Strategy = param(
        "auto",
        STRATEGY,
        "a name, or the ratio minority / majority in the training rows",
        'It describes one subset, in the forms that `RandomUnderSampler` takes. "auto" gives equal classes.',
    )
    replacement: bool = param(
        False, FLAG, "draw with replacement", "Subsets are then independent draws, where otherwise they are disjoint."
    )
    voting: str = param(
        "soft",
        choice("soft", "hard"),
        "soft averages the members' margins, and hard counts votes",
        'With "hard" and no costs, the threshold is where half of the members say yes.',
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        check_direction(self.sampling_strategy, "under")

    def _train(self, trainer: MemberTrainer) -> TrainedEnsembles:
        training = trainer.training
        subset_counts = target_counts(training.counts, self.sampling_strategy, "under")
        sampler = EasyEnsembleSampler(
            label_col=training.label.name,
            sampling_strategy=subset_counts,
            n_subsets=self._count_subsets(training, subset_counts),
            replacement=self.replacement,
            subset_col=SUBSET,
            id_col=self.id_col,
            random_state=self.random_state,
        )
        df, plan = sampler.resample(training.df)
        subsets = Subsets(df, plan.after, n_subsets=plan.n_subsets or 1, with_replacement=self.replacement)
        return trainer.train_in_parallel([subsets], votes=self.voting == "hard")

    def _count_subsets(self, training: TrainingSet, subset_counts: Counts) -> int:
        disjoint_subsets = max(count_parts(training.counts, subset_counts).values())
        if self.n_estimators == "all":
            return disjoint_subsets
        members_per_subset = ceil_div(sum(subset_counts.values()), training.max_member_rows)
        wanted = ceil_div(self.n_estimators, members_per_subset)
        return wanted if self.replacement else min(wanted, disjoint_subsets)

    def _default_threshold(self, training: TrainingSet, sigmoid: Sigmoid) -> float:
        if self.voting == "hard":
            return float(expit(sigmoid.intercept))  # A tied vote has the margin 0.
        return super()._default_threshold(training, sigmoid)
