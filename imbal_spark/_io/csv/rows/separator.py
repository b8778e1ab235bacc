"""Finding the separator of a CSV file, which CleverCSV does."""

from imbal_spark.errors import ParameterError

USUAL_SEPARATORS = [",", ";", "\t", "|"]
"""The separators that are found without --sep."""

_SAMPLE_CHARACTERS = 50_000
"""CleverCSV's time grows with its sample, so it gets about this much."""

_MIN_SAMPLE_LINES = 12
"""Of a very wide table it gets this many lines all the same, because it judges by how well the rows agree."""


def find_separator(lines: list[str]) -> str:
    """Return the separator of a file's first lines, or a comma if they show none."""
    try:
        from clevercsv import Detector  # It is slow to import, and needed on the driver only.
    except ImportError:
        raise ParameterError("Finding a CSV separator needs the package clevercsv. Install it, or add --sep.") from None

    filled_lines = [line + "\n" for line in lines if line.strip()]
    if not filled_lines:
        return ","
    longest = max(map(len, filled_lines))
    n_lines = max(_MIN_SAMPLE_LINES, _SAMPLE_CHARACTERS // longest)
    detected = Detector().detect("".join(filled_lines[:n_lines]), delimiters=USUAL_SEPARATORS)
    if detected and detected.delimiter:
        return detected.delimiter
    return ","
