"""Features: which columns they are, and how they become arrays.

A feature is of one of four kinds: a number, an array of numbers, an ML vector, or a category.

Choosing them:

- `choice` has the parameters with which a user names the features, and the rules that apply otherwise.
- `identifiers` finds, by their values, the columns that are ids or codes. `code_names` judges their names.

Bringing them from Spark to NumPy:

- `transfer` casts features to what pandas carries unchanged, and reads them back into the classes of `columns`.
- `columns` holds a feature's values in memory. Samplers work on these.

Turning them into the matrix that a model sees:

- `encoder` learns the matrix's layout from the training rows, and fills the matrix for any batch.
- `levels`, `missing` and `sizes` measure what it needs: a category's values, the missing values, and the length of
  arrays and vectors.

Other packages may use `choice`, `transfer`, `columns` and `encoder`. The checks of a batch that is to be scored also
use `levels.count_levels` and `missing.count_missing`.
"""
