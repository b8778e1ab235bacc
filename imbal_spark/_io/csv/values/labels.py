"""The classes in a label column of text."""

import logging
import re
from collections.abc import Mapping

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from imbal_spark._io.csv.values.kinds import MISSING
from imbal_spark._labels.column import find_misspelt_labels
from imbal_spark._utils import limits
from imbal_spark._utils.text import quote, quote_all
from imbal_spark.errors import DataError

log = logging.getLogger(__name__)

_NEGATIVE_ANSWER = re.compile(
    r"(?i)(no|non|not)\b.*|nein|false|neg|negative|pass|ham|ok|good|normal|legit\w*|benign|否"
)
"""Matches the usual names of the negative one of two classes, such as "no", "not fraud" and "legitimate"."""

_ANSWER_LETTERS = ({"Y", "N"}, {"T", "F"}, {"M", "F"})
"""Pairs of letters that are answers, and not grades."""

_REGION = re.compile("EU|EMEA|MEA|APAC|APJ|AP|LATAM|SA|AS|AF|OC|ASIA|ROW")
"""Matches the sales regions beside which NA is North America."""

_GRADE = re.compile("(A{1,3}|B{1,3}|C{1,3}|D|E)[-+]?")
"""Matches grades and credit ratings, such as B and AA+."""


def read_classes(rows: DataFrame, text: Column, name: str) -> Column:
    """Return the label with each class in its commonest spelling. One Spark action.

    Beside exactly two classes, a cell such as N/A is a missing label and no third class.
    """
    counts = _count_labels(rows, text)
    gaps = [label for label in counts if re.fullmatch(MISSING, label)]
    spellings = [label for label in counts if label not in gaps]
    corrections = _find_corrections(spellings, counts)
    corrected = text
    if corrections:
        lookup = F.create_map(*(F.lit(label) for pair in corrections.items() for label in pair))
        corrected = F.coalesce(F.try_element_at(lookup, text), text)

    classes = [label for label in spellings if label not in corrections]
    if len(classes) != 2:
        return corrected
    if "NA" in gaps and _is_na_a_class(classes, name):
        gaps.remove("NA")
    return F.when(~text.isin(gaps), corrected)


def _count_labels(rows: DataFrame, text: Column) -> dict[str, int]:
    """Count the rows of each label, in ascending order.

    Too many labels are not refused here, as spellings may yet be merged. The job that uses the label refuses them.
    """
    counted = rows.select(text.alias("label")).dropna().groupBy("label").count()
    return dict(sorted(counted.limit(limits.MAX_CLASSES + 1).collect()))


def _find_corrections(labels: list[str], counts: Mapping[str, int]) -> dict[str, str]:
    """Return the commonest spelling of its class for each label that is spelt otherwise, and warn of them."""
    corrections = {}
    for spellings in find_misspelt_labels(labels):
        commonest = max(spellings, key=counts.__getitem__)
        corrections.update({label: commonest for label in spellings if label != commonest})
        log.warning("Reading the labels %s as one class, %s", quote_all(spellings), quote(commonest))
    return corrections


def _is_na_a_class(two_classes: list[str], name: str) -> bool:
    """NA is a gap beside yes and no, and a class beside regions or grades. Beside anything else it is refused."""
    are_answer_letters = {label.upper() for label in two_classes} in _ANSWER_LETTERS
    if are_answer_letters or any(map(_NEGATIVE_ANSWER.fullmatch, two_classes)):
        return False
    if any(map(_REGION.fullmatch, two_classes)) or all(map(_GRADE.fullmatch, two_classes)):
        log.warning('Reading "NA" in %s as a class beside %s', quote(name), quote_all(two_classes))
        return True
    raise DataError(
        f'{quote(name)} has "NA" beside the classes {quote_all(two_classes)}. If it is a third class, add '
        f"--column-types {quote(name + ':text')}. If it means no label, add --input-options '{{nullValue: NA}}'."
    )
