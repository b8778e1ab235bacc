"""From the bytes of CSV files to rows of text cells.

A line ends at a line break. A record is the text of one row, and has several lines if a quoted cell holds a line
break. A file's head is its first few hundred lines, which the driver reads. In the order in which they are used:

- `scan`: the files' heads, lines and records, read by Spark.
- `heads`: inspects the heads on the driver, with the next four modules.
- `separator`: finds the separator.
- `records`: the `Dialect`, and a parser in Python from bytes to records.
- `layout`: finds the title, the header and a row of units.
- `column_names`: makes a unique name for each column.
- `checking`: one pass over all records, which refuses a malformed one.
- `well_formed`: what a well-formed record is, and the error for any other.
- `totals`: finds rows of totals.
- `parsing`: splits the records into cells.
"""
