"""CSV as people save it: checked and parsed by Spark, and typed so that no value is altered.

Spark's own CSV reader turns bad cells into silent nulls, mends malformed rows and matches headers by position. So the
files are read as text here, and what cannot be read with certainty is an error that names the line and the remedy.

- `reader`: `read_csv`, which runs all the steps. Start here.
- `settings`: what a user can say about a CSV input, and the `Role` that a job can give to a column.
- `rows/`: from bytes to rows of text cells.
- `types`: `assign_types`, which chooses each column's type.
- `values/`: from text cells to numbers, dates and labels, for `types`.
- `writer`: writing CSV.
- `formulas`: the apostrophe that keeps a spreadsheet from running a cell, for both directions.
"""
