"""Column names that clearly say id or code, so that the column's numbers are no quantities.

Array code: no Spark.
"""

import re

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
"""Splits snake_case and camelCase alike, and leaves out digits such as those of `diag_code_2`."""

_CODE_WORDS = ("id", "uid", "uuid", "guid", "code", "zip", "sku", "mcc")
_THINGS = (
    "account|acct|agent|area|bank|bar|branch|campaign|card|category|cc|city|client|company|country|cust|customer|dept|"
    "device|employee|invoice|item|member|merchant|movie|patient|phone|pin|policy|post|postal|product|region|seller|"
    "session|shop|site|state|store|supplier|terminal|user|vendor|zip"
)
_NUMBERED_THING = re.compile(rf"({_THINGS})(id|code|key|no|nr|nbr|number)|(order|transaction|trans|txn)id")
"""Only after a thing are these clear: "no", "number" and "key" may be quantities, and "paid" ends in "id" too."""
_QUANTITY_WORD = re.compile("n|num|count|cnt|total|sum|mean|avg|freq|frequency|of|per|by|lines|age|days|length|len")
"""These make a quantity of what would be a code: `lines_of_code`, `orders_per_customer_id`, `id_length`."""
_CHINESE = re.compile("(编号|编码|代码|邮编)$")


def is_code_name(name: str) -> bool:
    """True for `customer_id`, `merchantId`, `zip_code` or `account_no`, but not for `number`, `FloorNo` or `index`."""
    if _CHINESE.search(name):
        return True
    words = [word.lower() for word in _WORD.findall(name)]
    if len(words) == 2 and words[1] == "num" and re.fullmatch(_THINGS, words[0]):
        return True
    if not words or any(map(_QUANTITY_WORD.fullmatch, words)):
        return False
    if words == ["id"] and re.search(r"\d", name):  # anonymised features are numbered so: id_01, id_02
        return False
    if words[-1] in _CODE_WORDS or (len(words) == 2 and words[0] == "id"):
        return True
    return any(_NUMBERED_THING.fullmatch("".join(words[-last:])) for last in (1, 2))
