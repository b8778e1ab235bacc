"""The classes in a label column of text."""

import logging
import re

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from imbal_spark._io.csv.kinds import MISSING
from imbal_spark._labels.column import find_misspelt_labels
from imbal_spark._utils import limits
from imbal_spark._utils.text import quote, quote_all
from imbal_spark.errors import DataError

log = logging.getLogger(__name__)

_ANSWER = re.compile(r"(?i)(no|non|not)\b.*|nein|false|neg|negative|pass|ham|ok|good|normal|legit\w*|benign|否")
_REGION = re.compile("EU|EMEA|MEA|APAC|APJ|AP|LATAM|SA|AS|AF|OC|ASIA|ROW")
_GRADE = re.compile("(A{1,3}|B{1,3}|C{1,3}|D|E)[-+]?")
_ANSWER_LETTERS = ({"Y", "N"}, {"T", "F"}, {"M", "F"})


def read_classes(rows: DataFrame, text: Column, name: str) -> Column:
    """Each class in its commonest spelling. Beside two classes, a mark such as N/A is no third one."""
    counted = rows.select(text.alias("label")).dropna().groupBy("label").count().limit(limits.MAX_CLASSES + 1)
    counts = {row[0]: row[1] for row in sorted(counted.collect())}
    gaps = [label for label in counts if re.fullmatch(MISSING, label)]
    classes = [label for label in counts if label not in gaps]
    changes: dict[str, str] = {}
    for spellings in find_misspelt_labels(classes):
        usual = max(spellings, key=counts.__getitem__)
        changes |= {label: usual for label in spellings if label != usual}
        log.warning("Reading the labels %s as one class, %s", quote_all(spellings), quote(usual))
    value = text
    if changes:
        lookup = F.create_map(*(F.lit(label) for pair in changes.items() for label in pair))
        value = F.coalesce(F.try_element_at(lookup, value), value)
    classes = [label for label in classes if label not in changes]
    if len(classes) != 2:
        return value
    if "NA" in gaps and _is_na_a_class(classes, name):
        gaps.remove("NA")
    return F.when(~text.isin(gaps), value)


def _is_na_a_class(pair: list[str], name: str) -> bool:
    """NA is a gap beside yes and no, and a class beside regions such as EU, or grades such as A and B."""
    if any(map(_ANSWER.fullmatch, pair)) or {label.upper() for label in pair} in _ANSWER_LETTERS:
        return False
    if any(map(_REGION.fullmatch, pair)) or all(map(_GRADE.fullmatch, pair)):
        log.warning('Reading "NA" in %s as a class beside %s', quote(name), quote_all(pair))
        return True
    raise DataError(
        f'{quote(name)} has "NA" beside the classes {quote_all(pair)}. If it is a third class, add --column-types '
        f"{quote(name + ':text')}. If it means no label, add --input-options '{{nullValue: NA}}'."
    )
