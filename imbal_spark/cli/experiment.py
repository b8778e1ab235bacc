"""From rows to a model, its threshold and a report, as the jobs train and demo do it."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from pyspark.sql import DataFrame

from imbal_spark._io.output import Output, PickleSettings
from imbal_spark._labels.mark import refuse_resampled
from imbal_spark._labels.weights import numeric_column, without_class_factors
from imbal_spark._spark.table import INTERNAL, Table
from imbal_spark._utils.params import COLUMNS, AmountParams, JobValues, choice, from_settings, param
from imbal_spark._utils.text import pluralize, text_table
from imbal_spark.cli.config import check_settings
from imbal_spark.cli.jobs import Result
from imbal_spark.cli.methods import EstimatorSettings, build_classifier
from imbal_spark.cli.tracking import Tracker
from imbal_spark.errors import DataError, ParameterError, StorageError
from imbal_spark.metrics.evaluation import Evaluation, evaluate
from imbal_spark.metrics.operating_point import side_by_side
from imbal_spark.metrics.threshold import ThresholdRule
from imbal_spark.models.base import Classifier
from imbal_spark.models.feed import with_usual_shares
from imbal_spark.models.names import METHODS
from imbal_spark.report.page import Report
from imbal_spark.workflows.leaks import describe_leaks, find_leaks
from imbal_spark.workflows.splits import SplitSettings

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Settings(PickleSettings, AmountParams):
    method: str = param("self-paced", choice(*METHODS), ", ".join(METHODS))
    trusted_cols: Sequence[str] = param((), COLUMNS, "features that may tell the label alone, and are known in time")


EXPERIMENT_PARAMS = (Settings, SplitSettings, EstimatorSettings, ThresholdRule)


@dataclass(frozen=True)
class Experiment:
    """Split, fit, pick the threshold, and measure on rows that were used for nothing else."""

    settings: Settings
    splitting: SplitSettings
    classifier: Classifier
    rule: ThresholdRule

    @classmethod
    def of(cls, values: JobValues) -> "Experiment":
        settings, splitting, rule = (
            from_settings(Settings, values),
            from_settings(SplitSettings, values),
            from_settings(ThresholdRule, values),
        )
        check_settings([settings.method], values, METHODS, EXPERIMENT_PARAMS)
        rule.check_amounts(settings.amount_col is not None)
        # Later rows lie outside the times that a model has seen, so time is no feature.
        given = dict(values)
        if splitting.time_col and splitting.time_col not in values.get("feature_cols", ()):
            given["exclude_cols"] = (*values.get("exclude_cols", ()), splitting.time_col)
        classifier = build_classifier(settings.method, given)
        if (
            classifier.estimator is not None
            and not classifier.member_fitter().is_exportable()
            and not settings.allow_pickle
        ):
            raise ParameterError(
                f"{type(classifier.estimator).__name__} can be saved only as a pickle, and loading a pickle can run "
                "any code. Use a tree, forest, boosting or linear estimator, or add --allow-pickle."
            )
        return cls(settings, splitting, classifier, rule)

    def run(
        self, df: DataFrame, test: DataFrame | None, output: Output | None, tracker: Tracker | None = None
    ) -> Result:
        classifier = self.classifier
        for table in (Table.of(rows) for rows in (df, test) if rows is not None):
            table.find(classifier.label_col, "label_col")
            numeric_column(table, self.settings.amount_col, "amount_col")
            refuse_resampled(table, numeric_column(table, classifier.weight_col, "weight_col"))
        trusted = [field.name for field in Table.of(df).find_all(self.settings.trusted_cols, "trusted_cols")]
        split = self.splitting.split(classifier.check(df), test, classifier.random_state, classifier.detect_copies)
        parts, counts = split.parts, split.counts
        training, model_summary = classifier.prepare(split.training)
        log.info("Looking for a column that gives the label away")
        if leaks := find_leaks(split.training, training.encoder, split.held_out, trusted):
            raise DataError(
                f"{describe_leaks(leaks)} Name it in --exclude-cols; or, if new rows have it too, in --trusted-cols."
            )
        model = classifier.fit_prepared(training, model_summary)
        model = replace(model, encoder=with_usual_shares(model.encoder, split.held_out))

        def measure(part: str) -> Evaluation:
            log.info("Scoring the %s rows", part)
            rows = without_class_factors(parts[part], classifier.label_col, classifier.weight_col)
            scored = model.transform(rows, probability_col=f"{INTERNAL}p", prediction_col=f"{INTERNAL}y")
            columns = {"weight_col": classifier.weight_col, "amount_col": self.settings.amount_col}
            return evaluate(scored, classifier.label_col, score_col=f"{INTERNAL}p", **columns)

        tuning, result = measure("validation"), measure("test")
        tuned = tuning.best_threshold(**asdict(self.rule))
        model, point = model.with_threshold(tuned.threshold), self.rule.priced(result.at(tuned.threshold))
        data = result.to_dict() | {
            "method": self.settings.method,
            "rule": self.rule.given(),
            "threshold": point.to_dict()["threshold"],
            "test": point.to_dict(),
            "validation": tuned.to_dict(),
            "splits": {name: asdict(each) for name, each in counts.items()},
            "model": {"features": model.feature_cols, **model.summary},
        }
        sizes = [(name, sum(each.counts.values()), each.counts[model.pos_label]) for name, each in counts.items()]
        summary = [
            text_table(("split", "rows", "positives"), sizes),
            f"{self.settings.method} with {pluralize(model.summary['members'], 'member')}, on the test rows\n{result}",
            f"The threshold, picked for {self.rule}\n{side_by_side({'validation': tuned, 'test': point})}",
        ]
        if output:
            settings = asdict(self.splitting) | {"amount_col": self.settings.amount_col} | self.rule.given()
            report = Report(result, model=model, tuning=tuning, rule=self.rule, splits=counts, settings=settings).html()
            with output.staging() as staged:
                model.save(f"{staged}/model", allow_pickle=self.settings.allow_pickle)
                if not output.files.exists(f"{staged}/model/manifest"):
                    raise StorageError(
                        f"The Spark server and this machine do not share {output}. Use a path that both see."
                    )
                output.write_results(staged, data, report)
            summary.append(f"Wrote model/, metrics.json and report.html to {output}")
            if tracker:
                data["mlflow_run_id"] = tracker.log(data, report, str(output))
                summary.append(f"Logged the MLflow run {data['mlflow_run_id']}")
        return Result("\n\n".join(summary), data)
