"""Reading a job's input and writing its output, without misreading a cell or losing an earlier result.

Other packages may use:

- `input`: `InputSettings` reads a file, a folder, a pattern, a table or a database. `roles_in` tells it what the job
  knows of the columns, each as a `Role` of `csv.settings`.
- `data_output`: `DataOutputSettings` writes rows in any format, to a folder, a table or a database.
- `folder_output`: `FolderOutput` replaces a folder safely, be it of rows, a report or a model.
- `storage.base`: `TABLE_PREFIX`, the prefix that makes a path the name of a table.

These do the work:

- `storage/`: one interface to file systems and catalogs, on classic Spark and under Connect.
- `writing/`: the checks before an output is replaced, and output to tables.
- `csv/`: finding the rows and the types of CSV files, and writing CSV.
- `formats`: the names, file endings and options of Spark's formats.
- `marks`: this package's column metadata, for formats that cannot store it.
"""
