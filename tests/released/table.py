"""The table that the pinned values come from. It is made by whole-number arithmetic, so no library can change it."""

import datetime
import hashlib

SCHEMA = (
    "id long, a double, b double, gappy double, items int, shop string, is_web int, is_phone int, "
    "customer int, day date, weight double, label int, grade string"
)


def share(number, column):
    """A value from 0 to 1 that depends on the arguments alone."""
    digest = hashlib.sha256(f"{column} {number}".encode()).digest()
    return int.from_bytes(digest[:2], "big") / 65536


def row(number):
    label = int(number % 6 == 0)
    grade = "low"
    if label:
        grade = "high"
    elif number % 4 == 1:
        grade = "middle"
    channel = int(share(number, "channel") * 3)
    return (
        number,
        share(number, "a") * 4 + label * 1.5,
        share(number, "b") * 2 - label * 0.5 + (grade == "middle") * 0.75,
        None if number % 11 == 0 else share(number, "gappy"),
        int(share(number, "items") * 4) + label,
        None if number % 17 == 0 else ("north", "south", "west")[int(share(number, "shop") * 3)],
        int(channel == 0),
        int(channel == 1),
        int(share(number, "customer") * 60),
        datetime.date(2024, 1, 1) + datetime.timedelta(days=int(share(number, "day") * 90)),
        1 + int(share(number, "weight") * 4) / 2,
        None if number % 97 == 50 else label,
        None if number % 97 == 50 else grade,
    )


def rows():
    """300 rows, three of them without a label, and nine more that repeat one of them in all but the id."""
    distinct = [row(number) for number in range(300)]
    repeated = [6, 6, 12, 7, 7, 7, 13, 22, 34]
    return distinct + [(300 + place, *distinct[number][1:]) for place, number in enumerate(repeated)]


def table(spark):
    return spark.createDataFrame(rows(), SCHEMA).coalesce(1)
