"""EasyEnsemble (Liu, Wu and Zhou, 2009)."""

from dataclasses import dataclass

from imbal_spark._learning.ensemble import Ensemble
from imbal_spark._learning.member import MemberFitter
from imbal_spark._learning.trainer import SUBSET, Subsets, train_side_by_side
from imbal_spark._learning.training import TrainingSet
from imbal_spark._utils.params import FLAG, ParamType, choice, integer, param
from imbal_spark.models.base import Classifier, Fitted
from imbal_spark.models.model import Model
from imbal_spark.samplers.targets import STRATEGY, Strategy, check_direction, target_counts
from imbal_spark.samplers.under.easy_ensemble import EasyEnsembleSampler, count_parts

_MEMBERS = ParamType(
    'a whole number of at least 1, or "all"',
    lambda value: value == "all" or integer(1).accepts(value),
    parse=lambda text: text if text == "all" else int(text),
)


@dataclass(frozen=True, kw_only=True)
class EasyEnsembleClassifier(Classifier):
    """One member for each balanced subset, all trained side by side.

    Subsets are disjoint unless `replacement` is set, so there may be fewer than `n_estimators`. With `voting="hard"`
    the members vote, and the threshold is where half of them say yes.
    """

    n_estimators: int | str = param(10, _MEMBERS, "how many members; for easy-ensemble, all uses the whole majority")
    sampling_strategy: Strategy = param(
        "auto", STRATEGY, "a name, or the ratio minority / majority in the training rows"
    )
    replacement: bool = param(False, FLAG, "draw with replacement")
    voting: str = param("soft", choice("soft", "hard"), "soft averages the members' margins, and hard counts votes")

    def __post_init__(self) -> None:
        super().__post_init__()
        check_direction(self.sampling_strategy, "under")

    def _train(self, training: TrainingSet, recipe: MemberFitter) -> Fitted:
        targets = target_counts(training.counts, self.sampling_strategy, "under")
        wanted = most = max(count_parts(training.counts, targets).values())
        if isinstance(self.n_estimators, int):
            # A subset that is too large for one member becomes several members.
            wanted = -(-self.n_estimators // -(-sum(targets.values()) // training.most_rows))
        sampler = EasyEnsembleSampler(
            label_col=training.label.name,
            sampling_strategy=targets,
            n_subsets=wanted if self.replacement else min(wanted, most),
            replacement=self.replacement,
            subset_col=SUBSET,
            id_col=self.id_col,
            random_state=self.random_state,
        )
        subsets = Subsets.of(*sampler.resample(training.df), training.runs)
        members = train_side_by_side(training, recipe, [subsets])
        ensembles = {run: Ensemble.mean(each, self.voting == "hard") for run, each in members.items()}
        return Fitted(ensembles, subsets.share_of(training, self.replacement) * training.trained_share)

    def _with_default_threshold(self, model: Model) -> Model:
        return model.with_threshold(model.probability_at(0.0)) if self.voting == "hard" else model
