"""What a column's name says about its values: whether they may identify rows, or are codes rather than quantities.

Array code: no Spark.
"""

import re

_ID_NAME = re.compile(
    r"""
      (?i: (^|[\W_]) (id|uid|udi|uuid|guid|key|index|idx|no|nr|number) $   # order_id, Order No
         | ^ id [\W_]                                                      # id_order
         | ^ row [\W_]? (id|num|number)? $ )                               # row, rownum
    | [a-z] (Id|ID|Key|No|Nr|Number) $                                     # InvoiceNo
    | ^ (_c0 | Unnamed:\ 0 | \#) $                                         # an index that was saved in a CSV file
    | [编序]号 $                                                           # "serial number" in Chinese
    """,
    re.VERBOSE,
)

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
"""Splits snake_case and camelCase alike, and leaves out digits such as those of `diag_code_2`."""

_CODE_WORDS = ("id", "uid", "uuid", "guid", "code", "zip", "sku", "mcc")
"""A name whose last word is one of these is a code, whatever it is the code of."""

_ENTITIES = (
    "account|acct|agent|area|bank|bar|branch|campaign|card|category|cc|city|client|company|country|cust|customer|dept|"
    "device|employee|invoice|item|member|merchant|movie|patient|phone|pin|policy|post|postal|product|region|seller|"
    "session|shop|site|state|store|supplier|terminal|user|vendor|zip"
)

_ENTITY_CODE = re.compile(rf"({_ENTITIES})(id|code|key|no|nr|nbr|number)|(order|transaction|trans|txn)id")
"""These endings are clear only after an entity: "no", "number" and "key" may be quantities, and "paid" ends in "id"."""

_QUANTITY_WORD = re.compile("n|num|count|cnt|total|sum|mean|avg|freq|frequency|of|per|by|lines|age|days|length|len")
"""These make a quantity of what would be a code: `lines_of_code`, `orders_per_customer_id`, `id_length`."""

_CHINESE_CODE_ENDING = re.compile("(编号|编码|代码|邮编)$")
"""The words for a serial number, a code (two of them) and a postcode."""


def is_id_name(name: str) -> bool:
    """Whether the name may be that of an id. This test is loose, as the values must also be nearly unique."""
    return bool(_ID_NAME.search(name)) or is_code_name(name)


def is_code_name(name: str) -> bool:
    """Whether the name clearly says id or code. This test is strict, as no values can tell a code from a quantity.

    It is true for `customer_id`, `merchantId`, `zip_code` and `account_no`, but not for `number`, `FloorNo` or `index`.
    """
    if _CHINESE_CODE_ENDING.search(name):
        return True
    words = [word.lower() for word in _WORD.findall(name)]
    if not words:
        return False
    # "num" marks a quantity, except straight after an entity, as in `account_num`.
    if len(words) == 2 and words[1] == "num" and re.fullmatch(_ENTITIES, words[0]):
        return True
    if any(_QUANTITY_WORD.fullmatch(word) for word in words):
        return False
    # Anonymised features are often numbered in this way: id_01, id_02.
    if words == ["id"] and re.search(r"\d", name):
        return False
    if words[-1] in _CODE_WORDS or (len(words) == 2 and words[0] == "id"):
        return True
    last_two_words = "".join(words[-2:])
    return bool(_ENTITY_CODE.fullmatch(words[-1]) or _ENTITY_CODE.fullmatch(last_two_words))
