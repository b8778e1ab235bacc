"""The train job."""

import logging
from dataclasses import asdict, dataclass, replace

from pyspark.sql import DataFrame, SparkSession

from imbal_spark._params import COLUMN, FLAG, Params, build, choice, param
from imbal_spark._spark.table import OWN, Table
from imbal_spark._spark.weights import numeric_column, without_class_factors
from imbal_spark._text import count, text_table
from imbal_spark.cli.config import Values, check_settings, required
from imbal_spark.cli.csv.types import Role
from imbal_spark.cli.input import InputSettings
from imbal_spark.cli.jobs import Result, Work
from imbal_spark.cli.jobs.evaluate import side_by_side
from imbal_spark.cli.methods import METHOD_PARAMS, EstimatorSettings, build_classifier
from imbal_spark.cli.output import Output, OutputSettings
from imbal_spark.cli.session import RunSettings
from imbal_spark.cli.splitting import SplitSettings
from imbal_spark.cli.tracking import Tracker, TrackingSettings
from imbal_spark.errors import ParameterError, StorageError
from imbal_spark.metrics.evaluation import Evaluation, evaluate
from imbal_spark.metrics.threshold import ThresholdRule
from imbal_spark.models.base import Classifier
from imbal_spark.models.names import METHODS
from imbal_spark.report.page import Report

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Settings(Params):
    method: str = param("self-paced", choice(*METHODS), ", ".join(METHODS))
    amount_col: str | None = param(None, COLUMN, "what each positive row is worth, and so costs if it is missed")
    allow_pickle: bool = param(False, FLAG, "allow a model whose members are pickled; loading one can run any code")


_OWN = (InputSettings, OutputSettings, Settings, SplitSettings, EstimatorSettings, ThresholdRule, RunSettings)
PARAMS = (*_OWN, *METHOD_PARAMS, TrackingSettings)


@dataclass(frozen=True)
class Experiment:
    """Split, fit, pick the threshold, and measure on rows that were used for nothing else."""

    settings: Settings
    splitting: SplitSettings
    classifier: Classifier
    rule: ThresholdRule

    @classmethod
    def of(cls, values: Values) -> "Experiment":
        settings, splitting, rule = build(Settings, values), build(SplitSettings, values), build(ThresholdRule, values)
        check_settings([settings.method], values, METHODS, _OWN)
        rule.check_amounts(settings.amount_col is not None)
        # Later rows lie outside the times that a model has seen, so time is no feature.
        given = dict(values)
        if splitting.time_col and splitting.time_col not in values.get("feature_cols", ()):
            given["exclude_cols"] = (*values.get("exclude_cols", ()), splitting.time_col)
        classifier = build_classifier(settings.method, given)
        if classifier.estimator is not None and not classifier.recipe().is_exportable() and not settings.allow_pickle:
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
            numeric_column(table, classifier.weight_col, "weight_col")
        classifier.check_feature_columns(Table.of(df))
        parts, counts = self.splitting.split(df, test, classifier)
        model = classifier.fit(parts["training"])

        def measure(part: str) -> Evaluation:
            log.info("Scoring the %s rows", part)
            rows = without_class_factors(parts[part], classifier.label_col, classifier.weight_col)
            scored = model.transform(rows, probability_col=f"{OWN}p", prediction_col=f"{OWN}y")
            columns = {"weight_col": classifier.weight_col, "amount_col": self.settings.amount_col}
            return evaluate(scored, classifier.label_col, score_col=f"{OWN}p", **columns)

        tuning, result = measure("validation"), measure("test")
        tuned = tuning.best_threshold(**asdict(self.rule))
        model, point = model.with_threshold(tuned.threshold), result.at(tuned.threshold)
        if self.rule.metric == "cost":
            point = replace(point, cost=self.rule.cost_at(point))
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
            f"{self.settings.method} with {count(model.summary['members'], 'member')}, on the test rows\n{result}",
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


def prepare(values: Values) -> Work:
    source, target, experiment = build(InputSettings, values), build(OutputSettings, values), Experiment.of(values)
    path, test_input = required(target.output, "output"), experiment.splitting.test_input
    tracker = build(TrackingSettings, values).open()

    def work(spark: SparkSession) -> Result:
        output = Output.claim(
            spark, path, target.overwrite, [*source.paths, *filter(None, [test_input])], has_model=True
        )
        label: dict[str, Role] = {experiment.classifier.label_col: "label"}
        df = source.read(spark, label)
        roles: dict[str, Role] = {name: "text" if kind == "string" else "number" for name, kind in df.dtypes}
        test = replace(source, input=test_input).read(spark, roles | label) if test_input else None
        return experiment.run(df, test, output, tracker)

    return work
