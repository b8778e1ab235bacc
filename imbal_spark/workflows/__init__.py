"""Whole workflows, from labelled rows to figures that were measured on rows that nothing else has used.

They take DataFrames and return results. Reading and writing files is left to their callers.

- `train`: split the rows, fit one model, pick its threshold and report on it. `setup` has its settings, and
  `results` what it returns.
- `splits`: the training, validation and test rows of `train`.
- `compare`: the public `compare`, which checks its arguments and starts the cross-validation.
- `methods`: the classifiers that methods stand for, whether they are given as names, samplers or classifiers.
- `cross_validation`: several classifiers on the same folds.
- `held_out`: scoring held-out rows, picking a threshold on one part and reporting on another.
- `leaks` and `column_model`: finding a column that gives the label away.

Other packages may use `train.train` with `setup` and `results`, `splits.SplitSettings`, `compare.compare`,
`cross_validation.cross_validate` with its `FoldSettings`, and `DEFAULT_METHODS` and `named_classifier` of `methods`.
"""
