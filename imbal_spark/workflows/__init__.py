"""Whole workflows, from labelled rows to figures that were measured on rows that nothing else has used.

They take DataFrames and return results. Reading files is left to their callers.

- `train`: the public `train`, which checks its arguments. `setup` has its settings, and `results` what it returns.
- `training_run`: split the rows, fit one model, pick its threshold and report on it.
- `splits`: the training, validation and test rows of `train`.
- `compare`: the public `compare`, which checks its arguments and starts the cross-validation.
- `methods`: the classifiers that methods stand for, whether they are given as names, samplers or classifiers.
- `cross_validation`: several classifiers on the same folds, which `random_folds` or `time_folds` makes.
- `held_out`: scoring held-out rows, picking a threshold on one part and reporting on another. `costs` measures a cost
  rule beside it.
- `leaks` and `column_model`: finding a column that gives the label away.

Other packages may use `training_run.run_training` with `setup` and `results`, `splits.SplitSettings`,
`cross_validation.cross_validate` with its `FoldSettings`, and `DEFAULT_METHODS` and `named_classifier` of `methods`.
"""
