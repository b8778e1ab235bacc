"""Features: which columns they are, and how they become arrays.

A feature is of one of five kinds: a number, an array of numbers, an ML vector, a category, or a time.

Choosing them:

- `choice` has the parameters with which a user names the features, and the rules that apply otherwise.
- `identifiers` finds, by their values, the columns that are ids or codes. `code_names` judges their names.

Bringing them from Spark to NumPy:

- `transfer` casts features to what pandas carries unchanged, and reads them back into the classes of `columns`.
- `columns` holds a feature's values in memory, and `stacking` makes a matrix of its arrays or vectors.

Turning them into the matrix that a model sees:

- `layout` learns the matrix's layout from the training rows, and `encoder` fills the matrix for any batch.
- `binding` reads such a batch from Spark, and `pandas_input` from pandas. Both give a level its one `spelling`.
- `levels`, `missing`, `sizes` and `times` measure what the layout needs: a category's values, the missing values, the
  length of arrays and vectors, and the span of times. `calendar` takes a time apart.
- `statistics` turns a large category into a few numbers, from the counts that `level_counting` makes.

For the value difference metric, `class_shares` counts how the rows of each level divide among the classes.

Other packages may use `choice`, `transfer`, `columns`, `layout`, `level_counting`, `statistics`, `class_shares`,
`encoder`, `binding` and `pandas_input`.
"""
