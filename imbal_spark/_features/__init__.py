"""Features: which columns they are, and how they become arrays.

A feature is of one of five kinds: a number, an array of numbers, an ML vector, a category, or a time.

Choosing them:

- `choice` has the parameters with which a user names the features, and the rules that apply otherwise.
- `identifiers` finds, by their values, the columns that are ids or codes. `code_names` judges their names.

Bringing them from Spark to NumPy:

- `transfer` casts features to what pandas carries unchanged, and reads them back into the classes of `columns`.
- `columns` holds a feature's values in memory. Samplers work on these.

Turning them into the matrix that a model sees:

- `layout` learns the matrix's layout from the training rows, and `encoder` fills the matrix for any batch.
- `levels`, `missing`, `sizes` and `times` measure what that needs: a category's values, the missing values, the length
  of arrays and vectors, and the span of times. `calendar` takes a time apart.
- `statistics` turns a large category into a few numbers, from the counts that `level_counting` makes.

Other packages may use `choice`, `transfer`, `columns`, `layout`, `level_counting` and `encoder`. The checks of a batch
that is to be scored also use `levels.count_levels` and `missing.count_missing`.
"""
