"""The types of CSV columns. A column gets a type only if every value fits it, and none looks like a code."""

import logging
import re
from collections.abc import Mapping
from typing import Literal

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from imbal_spark._spark.frames import summarise
from imbal_spark._spark.groups import MAX_CLASSES, misspelt
from imbal_spark._spark.table import Field, Table
from imbal_spark._text import listing, show
from imbal_spark.cli.csv import dates, numbers

log = logging.getLogger(__name__)

Role = Literal["text", "number", "label", "code", "any"]
"""What a job knows of a column that its values may not show."""

_DAY = r"\d{4}-\d\d-\d\d"
_MOMENT = _DAY + r"[T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?"
_MISSING = r"(?i)^(na|n/a|#n/a|#div/0!|#value!|#num!|#ref!|#name\?|#null!|nan|null|\?|)$"

_CAST = {
    "BOOLEAN": r"true|false",
    "DATE": _DAY,
    "TIMESTAMP_NTZ": _MOMENT,
    "TIMESTAMP": _MOMENT + r"(Z|[-+]\d\d:\d\d)",
}
_FORMS = numbers.FORMS | _CAST | dates.FORMS
_BITS = {name: 1 << bit for bit, name in enumerate(_FORMS)}


def typed(table: Table, roles: Mapping[str, Role], sep: str, decimal: str | None, date_order: str | None) -> DataFrame:
    """`table`, whose columns are strings, with their types. One Spark action, and more for labels and codes."""
    roles = {name.lower(): role for name, role in roles.items()}
    found = summarise(table.df, table.fields, [F.bit_and(F.expr(_fits("col")))])
    fits = {
        field.name: {name for name, bit in _BITS.items() if (bits or 0) & bit}
        for field, (bits,) in zip(table.fields, found, strict=True)
        if roles.get(field.name.lower()) != "text"
    }
    mark, order = decimal or numbers.decimal_mark(fits, sep), date_order or dates.day_order(fits)

    def column(field: Field, is_empty: bool) -> Column:
        forms, role = fits.get(field.name, set()), roles.get(field.name.lower())
        known = F.when(~field.col.rlike(_MISSING), field.col)
        if role == "number" and is_empty:
            return known.cast("double")
        if (number := numbers.read(known, forms, mark)) is not None:
            is_doubtful = role == "code" and "BIGINT" not in forms
            return field.col if is_doubtful and _alters_codes(table.df, known, number) else number
        for name in (name for name in _CAST if name in forms):
            return known.cast(name)
        if (date := dates.read(table.df, known, forms, order, field.name)) is not None:
            return date
        return _label(table, field) if role == "label" else field.col

    columns = (column(field, bits is None).alias(field.ref) for field, (bits,) in zip(table.fields, found, strict=True))
    return table.restore(table.df.select(*columns))


def _fits(ref: str) -> str:
    """The bits of the forms that a value fits; null for a missing value, which fits all."""
    tests = {name: f"{ref} RLIKE r'(?i)^(?:{form})$'" for name, form in _FORMS.items()}
    tests |= {name: f"{tests[name]} AND try_cast({ref} AS {name}) IS NOT NULL" for name in _CAST}
    quick = (
        f"WHEN {ref} RLIKE r'^{form}$' THEN {sum(_BITS[name] for name in names)}"
        for form, names in numbers.COMMONEST.items()
    )
    every = " + ".join(f"IF({test}, {_BITS[name]}, 0)" for name, test in tests.items())
    return f"CASE {' '.join(quick)} WHEN {ref} IS NULL OR {ref} RLIKE r'{_MISSING}' THEN NULL ELSE {every} END"


def _alters_codes(rows: DataFrame, text: Column, number: Column) -> bool:
    """As numbers, the codes 3.1 and 3.10 would be one. 7.0 is how pandas writes the code 7 beside a gap."""
    merges = F.count_distinct(text) > F.count_distinct(number)
    return bool(rows.select(merges | F.bool_or(text.rlike(r"[.,]\d+0$"))).collect()[0][0])


def _label(table: Table, field: Field) -> Column:
    """Each class in its commonest spelling. Beside two classes, NA is no third one."""
    counted = table.df.where(field.col.isNotNull()).groupBy(field.ref).count().limit(MAX_CLASSES + 1)
    counts = {row[0]: row[1] for row in counted.collect()}
    gaps = [text for text in counts if re.match(_MISSING, text)]
    classes = [text for text in counts if text not in gaps]
    changes: dict[str, str] = {}
    for spellings in misspelt(classes):
        usual = max(spellings, key=counts.__getitem__)
        changes |= {text: usual for text in spellings if text != usual}
        log.warning("Reading the labels %s as one class, %s", listing(spellings), show(usual))
    value = field.col
    if changes:
        lookup = F.create_map(*(F.lit(text) for pair in changes.items() for text in pair))
        value = F.coalesce(F.try_element_at(lookup, value), value)
    return F.when(~field.col.isin(gaps), value) if gaps and len(classes) - len(changes) == 2 else value
