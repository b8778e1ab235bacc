"""The column of weights that some samplers add."""

from collections.abc import Mapping
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame

from imbal_spark._labels.weights import CLASS_FACTORS, numeric_column
from imbal_spark._spark.table import Table
from imbal_spark._utils.params import COLUMN, Params, param


@dataclass(frozen=True, kw_only=True)
class WeightParams(Params):
    """The parameters of a sampler that multiplies each row's weight by a factor."""

    weight_col: str | None = param(None, COLUMN, "a column of row weights; never a feature")
    output_col: str = param("sample_weight", COLUMN, "the added column: the sampler's weight times weight_col")

    def _check_weight_columns(self, table: Table) -> None:
        numeric_column(table, self.weight_col, "weight_col")
        table.check_free(self.output_col, "Pass another output_col, or drop that column.")

    def _restore_with_weights(
        self, table: Table, rows: DataFrame, factor: Column, class_factors: Mapping[str, float] | None = None
    ) -> DataFrame:
        """`rows` under the user's names, with `output_col`.

        `class_factors` are given if the factor only steers training. The column records them, so that calibration and
        metrics can take them out again.
        """
        recorded = dict(class_factors or {})
        if row_weight := numeric_column(table, self.weight_col, "weight_col"):
            factor = factor * row_weight.col.cast("double")
            for name, earlier in row_weight.metadata.get(CLASS_FACTORS, {}).items():
                recorded[name] = recorded.get(name, 1.0) * earlier
        metadata = {CLASS_FACTORS: recorded} if recorded else {}
        return table.restore(rows, {self.output_col: ("weight", factor)}, metadata)
