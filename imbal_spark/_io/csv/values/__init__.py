"""From the text cells of CSV columns to values.

Each cell has a kind, which is the name of the first pattern that it matches, such as "plain whole", "comma" or "date".
Spark counts the kinds in each column. From those counts the driver chooses the column's type and the SQL that reads it.

- `numbers` and `dates`: the patterns of these kinds, and the SQL that reads such a cell.
- `kinds`: all kinds in their order, and counting them.
- `columns`: a column with its counts, and the table of all columns.
- `number_columns`: chooses a column's decimal mark.
- `date_columns`: chooses the order of day and month.
- `stray_cells`: names the cell that keeps a column of numbers from being numeric.
- `labels`: the classes in a label column of text.
"""
