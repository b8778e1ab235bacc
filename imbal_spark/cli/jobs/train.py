"""The train job: split a table, fit a model, pick its threshold, and write the model with its report."""

from dataclasses import replace

from pyspark.sql import DataFrame, SparkSession

from imbal_spark._io.folder_output import FolderOutput, OutputSettings
from imbal_spark._io.input import InputSettings, roles_in
from imbal_spark._utils.params import JobValues, from_settings, required
from imbal_spark.cli.config import refuse_unused_settings
from imbal_spark.cli.jobs import JobResult, PreparedJob
from imbal_spark.cli.methods import METHOD_PARAMS, EstimatorSettings, with_estimator_built
from imbal_spark.cli.pickles import PickleSettings
from imbal_spark.cli.roles import roles_like
from imbal_spark.cli.session import RunSettings
from imbal_spark.cli.tracking import TrackingSettings
from imbal_spark.cli.training_output import write_training_result
from imbal_spark.errors import ParameterError
from imbal_spark.metrics.breakdown_columns import BreakdownColumns
from imbal_spark.metrics.threshold import ThresholdRule
from imbal_spark.models.base import Classifier
from imbal_spark.models.costs import Costs
from imbal_spark.models.names import METHODS
from imbal_spark.workflows.setup import TrainingSetup, TrainSettings
from imbal_spark.workflows.splits import SplitSettings
from imbal_spark.workflows.training_run import run_training

_PARAMS_FOR_ANY_METHOD = (
    InputSettings,
    OutputSettings,
    PickleSettings,
    TrainSettings,
    SplitSettings,
    EstimatorSettings,
    BreakdownColumns,
    Costs,
    ThresholdRule,
    RunSettings,
)
PARAMS = (*_PARAMS_FOR_ANY_METHOD, *METHOD_PARAMS, TrackingSettings)


def prepare(values: JobValues) -> PreparedJob:
    source = from_settings(InputSettings, values)
    target = from_settings(OutputSettings, values)
    allow_pickle = from_settings(PickleSettings, values).allow_pickle
    method = from_settings(TrainSettings, values).method
    refuse_unused_settings(values, [method], METHODS, _PARAMS_FOR_ANY_METHOD)
    setup = TrainingSetup.from_values(with_estimator_built(values))
    if not allow_pickle:
        _check_savable_without_pickle(setup.classifier)
    output_path = required(target.output, "output")
    tracker = from_settings(TrackingSettings, values).open_tracker()

    test_input = setup.splitting.test_input
    input_paths = [*source.paths, test_input] if test_input else source.paths

    def run(spark: SparkSession) -> JobResult:
        output = FolderOutput.claim(spark, output_path, target.overwrite, input_paths, has_model=True)
        df = source.read(spark, roles_in(values))
        test_df = None
        if test_input:
            test_df = _read_like(df, replace(source, input=test_input), setup.classifier.label_col)
        result = run_training(df, setup, test_df)
        return write_training_result(result, output, allow_pickle=allow_pickle, tracker=tracker)

    return run


def _check_savable_without_pickle(classifier: Classifier) -> None:
    if classifier.estimator is not None and not classifier.member_fitter().is_exportable():
        raise ParameterError(
            f"{type(classifier.estimator).__name__} can be saved only as a pickle, and loading a pickle can run "
            "any code. Use a tree, forest, boosting or linear estimator, or add --allow-pickle."
        )


def _read_like(df: DataFrame, source: InputSettings, label_col: str) -> DataFrame:
    """Read a second input, whose columns must get the types that they have in `df`."""
    roles = roles_like(df)
    roles[label_col] = "label"
    return source.read(df.sparkSession, roles)
