"""The label and weight columns: reading them, checking them, and knowing whether their rows were resampled.

Other packages may use the public names of these modules:

- `classes`: class labels as Python values, and finding the class that a user names.
- `column`: the label column as SQL (`label_sql`), its checks, and `aggregate_by_class`, the one way to aggregate by
  class.
- `weights`: weight columns, and the class factors that `ClassWeighter` records in them.
- `mark`: the mark that samplers leave on the label column, and the refusal to measure on marked or synthetic rows.
- `counting`: the first pass of an evaluation or a fit, which counts the classes and makes all those checks.
"""
